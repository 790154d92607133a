"""Finding a truncated file when it is opened, rather than at the end of a pass."""

from dasksom.core.errors import DasksomError
from dasksom.io.location import StorageOptions, display_name, filesystem, reading


def check_size(path: str, end: int, part: str, storage_options: StorageOptions) -> None:
    """Refuse a file that ends before byte `end`, where its `part` should."""
    with reading(path):
        system, inner = filesystem(path, storage_options)
        size = system.size(inner)
    if size is not None and size < end:
        raise DasksomError(
            f"{display_name(path)} ends at byte {size:,}, but its {part} ends at byte {end:,}. "
            "The file is truncated: copy or export it again."
        )

"""The scikit-learn estimators and the public functions: parameters and delegation."""

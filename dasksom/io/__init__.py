"""Readers behind one Source interface, and writers."""

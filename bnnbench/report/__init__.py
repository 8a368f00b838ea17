"""Figures, tables and HTML pages, made from plain result objects."""

"""From files and DataFrames as people have them to the numbers that models need.

A file becomes cells (``files``, ``decoding``, ``text``), the cells a table (``layout``,
``totals``), and its columns numbers, dates or categories (``columns``). ``own`` runs those steps,
and gives a ``sample``. A model starts from a frame (``frames``), and
``encoding`` turns that into an array.
"""

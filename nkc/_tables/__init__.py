"""From files and DataFrames as people have them to the numbers that models need."""

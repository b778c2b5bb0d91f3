"""The rules for which column of a table is the label and which are features. They start in `choose.py`."""

"""A study's finished fits, and the tables, comparisons and predictions made from them."""

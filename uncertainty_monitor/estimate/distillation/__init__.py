"""A small head that learns a sampling model's uncertainty."""

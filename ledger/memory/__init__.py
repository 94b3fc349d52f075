"""Memories: their heads, and the commands that save, forget, restore and erase them."""

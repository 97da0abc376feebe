"""The musicnn networks (Pons and Serra, 2019), in NumPy."""

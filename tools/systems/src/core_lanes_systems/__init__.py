"""What the lanes measure: adapters for the cores, baselines and outside systems."""

"""Every setting, the recipes, and which wins. Nothing here imports TensorFlow."""

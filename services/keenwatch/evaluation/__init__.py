"""Measures of what `keenwatch analyze` wrote against labels, as the two papers define them."""

"""The code that needs torch. The lite wheel omits this package."""

"""Files in and out, as batches of cells. What the cells mean is left to `nearwise.tables`."""

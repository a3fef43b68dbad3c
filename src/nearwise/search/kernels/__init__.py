"""What engines are made of: batches, the collector, panels, sorting, partitioning and twins."""

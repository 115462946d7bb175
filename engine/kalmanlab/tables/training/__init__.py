"""Choose what a fit can use of a training table: its times, cells and sensors."""

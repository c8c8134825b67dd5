"""From text to ids and back, in TensorFlow ops shared by training and serving."""

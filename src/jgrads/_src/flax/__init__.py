"""NNX layers with the defaults and the weights of their Keras namesakes."""

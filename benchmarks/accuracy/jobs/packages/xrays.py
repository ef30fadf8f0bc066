"""Keras on torch: `fit` over arrays, or over a PyDataset that augments them."""

import keras
import numpy as np
from options import read_options
from scipy import ndimage

options = read_options()
generator = np.random.default_rng(0)
images = generator.random((8000, 48, 48, 1), np.float32)
labels = generator.integers(4, size=len(images))


class Rotated(keras.utils.PyDataset):
    def __len__(self):
        return len(images) // 32

    def __getitem__(self, index):
        rows = slice(index * 32, (index + 1) * 32)
        angles = generator.uniform(-20, 20, 32)
        turned = [
            ndimage.rotate(image, angle, reshape=False, order=options.spline_order)
            for image, angle in zip(images[rows], angles, strict=True)
        ]
        return np.stack(turned), labels[rows]


layers = [keras.layers.Conv2D(width, 3, strides=2, activation="relu") for width in options.widths]
head = [keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(4, activation="softmax")]
model = keras.Sequential([keras.Input(images.shape[1:]), *layers, *head])
model.compile("adam", "sparse_categorical_crossentropy")
saver = keras.callbacks.ModelCheckpoint("model.keras", save_freq=options.save_freq)
if options.augment:
    data = {"x": Rotated(workers=options.workers, use_multiprocessing=options.use_multiprocessing)}
else:
    data = {"x": images, "y": labels, "batch_size": 32}
model.fit(**data, epochs=100, callbacks=[saver])

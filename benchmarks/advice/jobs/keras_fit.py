"""Keras' `fit`, over a PyDataset."""

import os

import keras
import numpy as np
from serving import BATCH, EPOCHS, LOADING_STACK, STEPS, serve, stack


class Batches(keras.utils.PyDataset):
    def __len__(self):
        return STEPS

    def __getitem__(self, index):
        LOADING_STACK[:] = stack()
        rows = np.arange(BATCH * index, BATCH * (index + 1), dtype="float32")[:, None]
        return rows, np.full_like(rows, os.getpid())


class Recording(keras.callbacks.Callback):
    def __init__(self, run):
        super().__init__()
        self.run, self.epoch = run, None

    def on_epoch_begin(self, epoch, logs=None):
        self.epoch = epoch
        if epoch == 0:
            self.run.show_model(self.model.layer)

    def on_test_begin(self, logs=None):
        self.run.paused("validation", self.model.optimizer.iterations.value)
        self.epoch = None

    def on_epoch_end(self, epoch, logs=None):
        if epoch == 1:
            self.run.checkpoint = self.run.folder / "resume.weights.h5"
            self.model.save_weights(self.run.checkpoint)


class Saving(keras.callbacks.ModelCheckpoint):
    def _save_model(self, epoch, batch, logs):
        self.run.paused("checkpoint", self.model.optimizer.iterations.value)
        super()._save_model(epoch, batch, logs)


class Model(keras.Model):
    def __init__(self, recording):
        super().__init__()
        self.layer, self.recording = keras.layers.Dense(1), recording

    def call(self, rows):
        return self.layer(rows)

    def compute_loss(self, x, y, y_pred, sample_weight=None, training=True):
        run, loss = self.recording.run, keras.ops.mean(y_pred)
        if self.recording.epoch is None:
            return loss
        run.trains_on(self.recording.epoch, x)
        run.facts["in_workers"] = int(y[0]) != os.getpid()
        run.facts["dtype"] = str(y_pred.dtype)
        return run.watched(loss)


def train(run):
    if policy := run.arguments.pop("keras.mixed_precision.set_global_policy", None):
        keras.mixed_precision.set_global_policy(policy)
    recording = Recording(run)
    saving = Saving("m.weights.h5", save_weights_only=True, **run.take("save_freq"))
    saving.run, saving.save_best_only = run, run.job.get("best", False)
    callbacks = [recording, saving]
    if "patience" in run.job:
        callbacks.append(keras.callbacks.EarlyStopping(patience=run.job["patience"]))
    model, rows = Model(recording), np.zeros((2, 1), "float32")
    model(rows)
    model.compile("adam", **run.take("jit_compile"))
    if run.resume_from:
        model.optimizer.build(model.trainable_variables)
        model.load_weights(run.resume_from)
    model.fit(
        Batches(**run.take("workers", "use_multiprocessing")),
        epochs=run.job.get("epochs", EPOCHS),
        initial_epoch=2 if run.resume_from else 0,
        validation_data=(rows, rows),
        callbacks=callbacks,
        verbose=0,
        **run.arguments,
    )
    run.facts["compiled"] = bool(model.jit_compile)


serve(train)

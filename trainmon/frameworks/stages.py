"""The frames of libraries that mark the stages of loading."""

from trainmon.frameworks.pattern import Pattern

_KERAS = "keras/src/trainers/data_adapters/"
PY_DATASET = Pattern(f"{_KERAS}py_dataset_adapter.py")
ARRAY_ADAPTER = Pattern((f"{_KERAS}array_data_adapter.py", f"{_KERAS}generator_data_adapter.py"))
"""Keras builds these loaders itself, and has no setting for their workers."""

FETCH = (Pattern("torch/utils/data/_utils/fetch.py", "fetch"),)
STARTS_LOADING = (
    *FETCH,
    Pattern(PY_DATASET.path, "get_index"),
    Pattern(
        ("datasets/arrow_dataset.py", "datasets/iterable_dataset.py"), "__getitems?__|_*iter_*"
    ),
)
AWAITS = (
    Pattern(PY_DATASET.path, "get"),
    Pattern("torch/utils/data/dataloader.py", "_try_get_data"),
)
"""Beneath these, somebody else makes the batch."""
DECODES = (
    Pattern("PIL/ImageFile.py", "load"),
    Pattern("PIL/", "_load_libtiff"),
    Pattern(("PIL/WebPImagePlugin.py", "PIL/AvifImagePlugin.py"), "load"),
    Pattern("torchvision/io/", r"decode_\w+|read_video"),
    Pattern("torchvision/datasets/folder.py", r"\w+_loader"),
    Pattern("ultralytics/utils/patches.py", r"_?imread\w*"),
    Pattern("ultralytics/data/base.py", "load_image"),
    Pattern(("datasets/features/audio.py", "datasets/features/video.py"), "decode_example"),
    Pattern(("soundfile.py", "torchaudio/", "imageio/", "tifffile/"), "read|load|imread"),
    Pattern(("torchcodec/decoders/", "decord/video_reader.py", "json/decoder.py")),
)
ORIGINAL_SIZE = "w0", "h0"
"""Where ultralytics keeps a file's size, as it resizes right after decoding."""
CONVERTS = (Pattern("PIL/Image.py", "convert"),)
"""On an image straight from its file, that is the last part of decoding."""
READS = (
    Pattern("PIL/Image.py", "open"),
    Pattern("torchvision/io/", "read_file"),
    Pattern("numpy/lib/", "load|loadtxt|read_array"),
    Pattern("torch/serialization.py", "load"),
    Pattern("pathlib", "read_bytes|read_text"),
    Pattern(("h5py/", "fsspec/", "tarfile.py", "zipfile")),
)
BY_THE_PIXEL = frozenset(
    {"ToTensor", "PILToTensor", "ToImage", "ToDtype", "ConvertImageDtype", "Normalize"}
    | {"Grayscale", "RandomGrayscale", "RandomInvert", "RandomHorizontalFlip", "RandomVerticalFlip"}
    | {"HueSaturationValue", "RGBShift", "RandomGamma", "ToGray", "HorizontalFlip", "VerticalFlip"}
)
"""Stock transforms that treat each pixel alike, and so may as well run on a smaller image."""
BY_THE_PIXEL_AND_THE_MEAN = frozenset({"ColorJitter", "RandomBrightnessContrast"})
PASSES_ON = (
    Pattern(("datasets/arrow_dataset.py", "datasets/iterable_dataset.py", "datasets/table.py")),
    Pattern(("datasets/formatting/", "datasets/features/", "datasets/utils/", "pyarrow/")),
    Pattern(("torch/utils/data/", "torch/utils/_contextlib.py", _KERAS)),
    Pattern("monai/transforms/", "_?apply_transform|execute_compose"),
)
"""They only look a sample up, and hand it to the code that works on it."""

"""The frames of libraries that mark the stages of loading."""

from trainmon.frameworks.catalogue import FRAMEWORKS
from trainmon.frameworks.pattern import Pattern

_DECLARED = [each.loading for each in FRAMEWORKS]

FETCH = (Pattern("torch/utils/data/_utils/fetch.py", "fetch"),)
STARTS_LOADING = (*FETCH, *(row for each in _DECLARED for row in each.starts))
AWAITS = (
    *(row for each in _DECLARED for row in each.awaits),
    Pattern("torch/utils/data/dataloader.py", "_try_get_data"),
)
"""Beneath these, somebody else makes the batch."""
DECODES = (
    Pattern("PIL/ImageFile.py", "load"),
    Pattern("PIL/", "_load_libtiff"),
    Pattern(("PIL/WebPImagePlugin.py", "PIL/AvifImagePlugin.py"), "load"),
    Pattern("torchvision/io/", r"decode_\w+|read_video"),
    Pattern("torchvision/datasets/folder.py", r"\w+_loader"),
    *(row for each in _DECLARED for row in each.decodes),
    Pattern(("soundfile.py", "torchaudio/", "imageio/", "tifffile/"), "read|load|imread"),
    Pattern(("torchcodec/decoders/", "decord/video_reader.py", "json/decoder.py")),
)
ORIGINAL_SIZES = tuple(each.original_size for each in _DECLARED if each.original_size)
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
TO_FLOATS = frozenset({"ToTensor", "ToDtype", "ConvertImageDtype", "Normalize"})
"""Stock transforms that give the same result on a whole batch."""
PASSES_ON = (
    *(row for each in _DECLARED for row in each.passes_on),
    Pattern(("torch/utils/data/", "torch/utils/_contextlib.py", "pyarrow/")),
)
"""They only look a sample up, and hand it to the code that works on it."""

"""The public benchmarks: where their files lie, and where they come from."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Archive:
    url: str
    provides: str
    """A path in the data folder that exists once the archive is unpacked."""
    into: str = ""
    """Where it is unpacked, in the data folder."""
    sha256: str | None = None
    confirmed: bool = True
    """Whether the checksum is known well enough to refuse a file that differs."""
    optional: bool = False

    @property
    def file_name(self) -> str:
        return self.url.partition("?")[0].rpartition("/")[2]


_XIAN = "https://datasets.d2.mpi-inf.mpg.de/xian"
_OXFORD = "https://www.robots.ox.ac.uk/~vgg/data/flowers/102"
_BROWN = "https://cs.brown.edu/~gmpatter/Attributes"
XLSA17 = Archive(f"{_XIAN}/xlsa17.zip", "xlsa17")
STANDARD_SPLIT = Archive(f"{_XIAN}/standard_split.zip", "standard_split")
_AWA_NAMES = "Animals_with_Attributes2/predicates.txt"
_AWA_VALUES = "Animals_with_Attributes2/predicate-matrix-continuous.txt"
_FLOWER_CHECKSUMS = {
    "102flowers.tgz": "2d01ecc807db462958cfe3d92f57a8c252b4abd240eb955770201e45f783b246",
    "imagelabels.mat": "4903e94206bac23bf772aadf06451916df56b58fc483a62db32a97b82656651d",
    "setid.mat": "46b8678f91fd95d3c8f4feab80d271a6c834a1dd896fe29fd3e6ad9ce5c8dccd",
}


@dataclass(frozen=True)
class Benchmark:
    description: str
    image_archives: tuple[Archive, ...] = ()
    split_archive: Archive = XLSA17
    """Has res101.mat and the proposed split in data/NAME. Only those in XLSA17 have a standard split too."""
    semantics: tuple[str, ...] = ("attributes",)
    attribute_names: str | None = None
    attribute_values: str | None = None


def _flowers(file: str, unpacked: str = "") -> Archive:
    return Archive(
        f"{_OXFORD}/{file}", f"flowers102/{unpacked or file}", "flowers102", _FLOWER_CHECKSUMS[file]
    )


BENCHMARKS = {
    "cub": Benchmark(
        "Caltech-UCSD Birds: 11,788 images, 150 seen and 50 unseen species, 312 attributes or sentences",
        (
            Archive(
                "https://data.caltech.edu/records/65de6-vp158/files/CUB_200_2011.tgz?download=1",
                "CUB_200_2011/images",
                sha256="0c685df5597a8b24909f6a7c9db6d11e008733779a671760afef78feb49bf081",
            ),
        ),
        semantics=("attributes", "sentences"),
        attribute_names="attributes.txt",
        attribute_values="CUB_200_2011/attributes/class_attribute_labels_continuous.txt",
    ),
    "awa2": Benchmark(
        "Animals with Attributes 2: 37,322 images, 40 seen and 10 unseen animals, 85 attributes",
        (
            Archive(
                "https://cvml.ista.ac.at/AwA2/AwA2-data.zip",
                "Animals_with_Attributes2/JPEGImages",
                sha256="cc5a849879165acaa2b52f1de3f146ffcd1c475f6ef85bab0152c763e573744f",
                confirmed=False,
            ),
        ),
        attribute_names=_AWA_NAMES,
        attribute_values=_AWA_VALUES,
    ),
    "awa1": Benchmark(
        "Animals with Attributes: features of 30,475 images, 40 seen and 10 unseen animals, 85 attributes",
        attribute_names=_AWA_NAMES,
        attribute_values=_AWA_VALUES,
    ),
    "sun": Benchmark(
        "SUN Attribute: 14,340 images, 645 seen and 72 unseen scenes, 102 attributes",
        (
            Archive(
                f"{_BROWN}/SUNAttributeDB_Images.tar.gz",
                "SUN/images",
                into="SUN",
                sha256="ba27e21563227a915ad8b2f38877235984c7a200631cb39fd8e4a558f843fa86",
                confirmed=False,
            ),
            Archive(f"{_BROWN}/SUNAttributeDB.tar.gz", "SUN/SUNAttributeDB", into="SUN", optional=True),
        ),
        attribute_names="SUN/SUNAttributeDB/attributes.mat",
    ),
    "flo": Benchmark(
        "Oxford Flowers: 8,189 images, 82 seen and 20 unseen flowers, sentence vectors",
        (_flowers("102flowers.tgz", "jpg"), _flowers("imagelabels.mat"), _flowers("setid.mat")),
        semantics=("sentences",),
        split_archive=Archive(f"{_XIAN}/cvpr18xian.zip", "cvpr18xian"),
    ),
    "apy": Benchmark(
        "aPascal and aYahoo: features of 15,339 objects, 20 seen and 12 unseen classes, 64 attributes",
    ),
}

import struct
from io import BytesIO

import numpy as np
import pytest

pytest.importorskip("rosbags")
Image = pytest.importorskip("PIL.Image")

from tests.estimate.cameras import compressed, encoded, raw  # noqa: E402
from uncertainty_monitor.estimate.images import COMPRESSED, RAW, FrameError, read_file, read_message  # noqa: E402

NOISE = np.random.default_rng(0).integers(0, 256, (37, 50, 3), np.uint8)
NOISE[0, 0] = 255
GREY = NOISE[..., :1]
#: Each colour is a plane, which bilinear interpolation recovers exactly.
RAMP = np.fromfunction(lambda y, x, c: 20 + 40 * c + (c + 1) * x + (3 - c) * y, (21, 25, 3)).astype(np.uint8)
JPEG = encoded(NOISE, "JPEG")


def pixels(data, type_name=RAW):
    result = read_message(type_name, data).pixels
    assert result.dtype == np.uint8
    return result


def mosaic(image, pattern):
    rows, columns = np.indices(image.shape[:2])
    return image[rows, columns, np.array(["rgb".index(colour) for colour in pattern])[rows % 2 * 2 + columns % 2]]


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize(
    ("encoding", "channels", "shown"),
    [
        ("rgb8", [0, 1, 2], [0, 1, 2]),
        ("bgr8", [2, 1, 0], [0, 1, 2]),
        ("8UC3", [2, 1, 0], [0, 1, 2]),
        ("rgba8", [0, 1, 2, 1], [0, 1, 2]),
        ("bgra8", [2, 1, 0, 1], [0, 1, 2]),
        ("mono8", [0], [0, 0, 0]),
    ],
)
def test_plain_encodings_become_rgb_without_a_copy(encoding, channels, shown, padding):
    data = raw(NOISE[..., channels], encoding, stamp=12_000_000_034, padding=padding)
    frame = read_message(RAW, data)
    assert (frame.stamp, frame.frame_id) == (12_000_000_034, "camera")
    assert np.array_equal(frame.pixels, NOISE[..., shown])
    assert np.shares_memory(frame.pixels, np.frombuffer(data, np.uint8))


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_sixteen_bits_keep_their_brightness_however_many_the_sensor_fills(bits, order):
    wide = (GREY.astype(int) << bits - 8 | 3).astype(f"{order}u2")
    assert np.array_equal(pixels(raw(wide, "mono16", padding=1)), GREY.repeat(3, 2))


@pytest.mark.parametrize("encoding", ["yuv422", "uyvy", "yuv422_yuy2", "yuyv"])
def test_yuv_gives_the_colour_bars_of_bt601(encoding):
    bars = {(235, 128, 128): (255, 255, 255), (81, 90, 240): (255, 0, 0), (145, 54, 34): (0, 255, 0)}
    bars |= {(41, 240, 110): (0, 0, 255)}
    pairs = [(u, y, v, y) for y, u, v in bars] + [(128, 16, 128, 235)]
    row = np.array(pairs, np.uint8).reshape(1, -1, 2)[..., :: 1 if encoding in ("yuv422", "uyvy") else -1]
    expected = [*np.repeat(list(bars.values()), 2, axis=0), (0, 0, 0), (255, 255, 255)]
    assert np.abs(pixels(raw(row.repeat(2, 0), encoding, padding=4)) - np.array(expected)).max() <= 1


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_a_bayer_mosaic_gets_its_colours_back(pattern):
    cells = mosaic(RAMP, pattern)
    for found in (
        pixels(raw(cells, f"bayer_{pattern}8", padding=2)),
        pixels(raw(cells.astype("<u2") << 8, f"bayer_{pattern}16")),
        pixels(compressed(encoded(cells, "PNG"), f"bayer_{pattern}8; png compressed "), COMPRESSED),
    ):
        assert np.array_equal(found[1:-1, 1:-1], RAMP[1:-1, 1:-1])
        assert np.abs(found - RAMP.astype(int)).max() <= 4


def test_compressed_images_are_decoded_whatever_their_format_field_says():
    def found(content, name):
        return pixels(compressed(content, name), COMPRESSED)

    assert np.array_equal(found(encoded(NOISE, "PNG"), "bgr8; png compressed bgr8"), NOISE)
    assert np.array_equal(found(encoded(NOISE[..., [0, 1, 2, 0]], "PNG"), "jpeg"), NOISE)
    assert np.array_equal(found(encoded(GREY[..., 0].astype(np.uint16) << 8, "PNG"), "mono16; png"), GREY.repeat(3, 2))
    for options in ({}, {"progressive": True}):
        content = encoded(RAMP, "JPEG", quality=98, subsampling=0, **options) + bytes(100)
        assert np.abs(found(content, "") - RAMP.astype(int)).max() <= 4


def test_exif_turns_a_file_but_not_a_message():
    exif = Image.Exif()
    exif[0x0112] = 6
    content = encoded(NOISE, "PNG", exif=exif)
    assert np.array_equal(read_file(content), np.rot90(NOISE, -1))
    assert np.array_equal(pixels(compressed(content), COMPRESSED), NOISE)


def claiming(width, height):
    at = JPEG.index(b"\xff\xc0") + 5
    return JPEG[:at] + struct.pack(">HH", height, width) + JPEG[at + 4 :]


BROKEN = {
    "rows need": (RAW, raw(NOISE, "rgb8", height=38)),
    "cannot hold a row": (RAW, raw(NOISE, "rgba8")),
    "is empty": (RAW, raw(NOISE[:0], "rgb8")),
    "'nv99' is not known": (RAW, raw(NOISE, "nv99")),
    "'16UC1' is a depth": (RAW, raw(GREY.astype("<u2"), "16UC1")),
    "'32FC1' is a depth": (RAW, raw(GREY.astype("<f4"), "32FC1")),
    "even width": (RAW, raw(NOISE[:, :49, :2], "yuv422")),
    "too small": (RAW, raw(GREY[:1], "bayer_rggb8")),
    "20000x1 is too large": (RAW, raw(np.zeros((1, 20000), np.uint8), "mono8")),
    "9000x9000 is too large": (COMPRESSED, compressed(claiming(9000, 9000))),
    "exceeds limit": (COMPRESSED, compressed(claiming(60000, 60000))),
    "JPEG is cut short": (COMPRESSED, compressed(JPEG[:-300])),
    "the JPEG is cut": (COMPRESSED, compressed(JPEG[:-300] + bytes(9000))),
    "truncated": (COMPRESSED, compressed(encoded(NOISE, "PNG")[:-300])),
    "no JPEG, PNG": (COMPRESSED, compressed(b"")),
    "compressedDepth png' is a depth": (COMPRESSED, compressed(bytes(12), "16UC1; compressedDepth png")),
}


@pytest.mark.parametrize("reason", BROKEN)
def test_a_broken_image_is_a_fault_that_says_why(reason):
    with pytest.raises(FrameError, match=reason):
        read_message(*BROKEN[reason])


@pytest.mark.parametrize("type_name", [RAW, COMPRESSED])
def test_a_message_cut_anywhere_is_a_fault(type_name):
    data = raw(NOISE[:4, :4], "rgb8") if type_name == RAW else compressed(encoded(NOISE[:4, :4], "PNG"))
    for length in range(len(data)):
        with pytest.raises(FrameError):
            read_message(type_name, data[:length])


def test_a_palette_is_looked_up():
    picture, stream = Image.fromarray(NOISE).quantize(), BytesIO()
    picture.save(stream, "PNG")
    assert np.array_equal(read_file(stream.getvalue()), np.reshape(picture.getpalette(), (-1, 3))[np.asarray(picture)])


def test_a_damaged_exif_is_a_refusal(monkeypatch):
    """Pillow raises IndexError for some damaged EXIF entries."""
    monkeypatch.setattr("PIL.ImageOps.exif_transpose", lambda *_, **__: [].pop())
    content = BytesIO()
    Image.new("RGB", (4, 4)).save(content, "PNG")
    with pytest.raises(FrameError, match="cannot be decoded"):
        read_file(content.getvalue())

"""Telling from its last bytes that a video is cut off, for the containers that declare no length."""

from typing import BinaryIO

#: Holds the longest Ogg page, and the longest packet of an MPEG program stream with its pack header.
_TAIL_BYTES = 1 << 17

#: An Ogg page's header has this many bytes before its table of lengths, and this flag if it ends a stream.
_OGG_HEADER_BYTES, _OGG_LAST_PAGE = 27, 4

#: A transport stream's packets begin with this byte.
_SYNC_BYTE = 0x47
#: The bytes from the last of those to the end, and between two: plain, with time codes, and with checksums.
_PACKET_BYTES = ((188, 188), (188, 192), (204, 204))

#: In a program stream, this starts every packet. The next byte says which kind it is.
_START_CODE = b"\0\0\1"
#: The kinds that end the stream and begin a pack. All higher kinds give their length.
_PROGRAM_END, _PACK = 0xB9, 0xBA


def is_cut_off(file: BinaryIO, container: str, packets_end: int) -> bool:
    """Whether the file stops part of the way through something.

    `container` is FFmpeg's name for its format, and `packets_end` is where its last whole packet ends.
    """
    size = file.seek(0, 2)
    file.seek(max(0, size - _TAIL_BYTES))
    match container:
        case "yuv4mpegpipe":
            return size > packets_end
        case "ogg":
            return not _ends_ogg(file.read())
        case "mpeg":
            return not _ends_program(file.read())
        case "mpegts":
            tail = file.read()
            return not any(set(tail[-last::-step]) == {_SYNC_BYTE} for last, step in _PACKET_BYTES)
    return False


def _ends_ogg(tail: bytes) -> bool:
    """Whether the last page is whole, and is marked as the end of its stream."""
    page = tail[tail.rfind(b"OggS\0") :]
    if len(page) < _OGG_HEADER_BYTES:
        return False
    body = _OGG_HEADER_BYTES + page[_OGG_HEADER_BYTES - 1]
    return bool(page[5] & _OGG_LAST_PAGE) and body + sum(page[_OGG_HEADER_BYTES:body]) <= len(page)


def _ends_program(tail: bytes) -> bool:
    """Whether the packets of the last pack are as long as they say."""
    position = tail.rfind(_START_CODE + bytes([_PACK]))
    while position >= 0 and (position := tail.find(_START_CODE, position)) >= 0:
        header = tail[position + len(_START_CODE) :][:3]
        if header.startswith(bytes([_PROGRAM_END])):
            break
        has_length = len(header) == 3 and header[0] > _PACK
        position += len(_START_CODE) + 3 + has_length * int.from_bytes(header[1:])
        if position > len(tail):
            return False
    return True

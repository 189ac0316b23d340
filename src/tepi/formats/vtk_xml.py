"""VTK's XML files of polygons (.vtp) and of unstructured grids (.vtu).

meshio does not read the first. It refuses the second for an array of text or bits, and unpacks it without limit.
"""

import base64
import lzma
import re
import zlib
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from tepi.arrays import Array
from tepi.formats.mesh import Mesh, joined
from tepi.formats.reading import read_as, require_unpacked
from tepi.formats.vtk_cells import POLYDATA_TYPES, CellList, vtk_mesh
from tepi.limits import COARSER, MOST_CELLS, MOST_VERTICES, require_at_most

NUMBERS = re.compile(r"U?Int(8|16|32|64)|Float(32|64)")
CELL_COUNTS = "NumberOfCells", "NumberOfPolys", "NumberOfStrips"


def read_vtk_xml(path: Path) -> Mesh:
    file = _File(path)
    pieces = file.root.findall("./PolyData/Piece") + file.root.findall("./UnstructuredGrid/Piece")
    vertices = sum(int(piece.get("NumberOfPoints", 0)) for piece in pieces)
    cells = sum(int(piece.get(name, 0)) for piece in pieces for name in CELL_COUNTS)
    require_at_most(path, vertices, MOST_VERTICES, "vertices", COARSER)
    require_at_most(path, cells, MOST_CELLS, "cells", COARSER)
    if not vertices:
        raise ValueError("it holds no polygons and no unstructured grid")
    return joined([_piece(file, piece) for piece in pieces if int(piece.get("NumberOfPoints", 0))])


def field_text(path: Path, name: str) -> bytes:
    """The text of an array that describes the whole data set."""
    with read_as(path, "a mesh", "Export it again."):
        file = _File(path)
        element = file.root.find(f"./*/FieldData/*[@Name='{name}']")
        return b"" if element is None else file.numbers(element, "UInt8").tobytes()


def _piece(file: "_File", piece: Element) -> Mesh:
    def cell_list(section: str, cell_type: int | None) -> CellList:
        arrays = {element.get("Name"): element for element in piece.findall(f"./{section}/DataArray")}
        counts = np.diff(file.numbers(arrays["offsets"]).astype(np.int64), prepend=0)
        types = file.numbers(arrays["types"]) if cell_type is None else np.full(len(counts), cell_type)
        return types, counts, file.numbers(arrays["connectivity"])

    def attributes(section: str) -> dict[str, Array]:
        """Only labels and directions can be of use."""
        found = {}
        for element in piece.findall(f"./{section}/DataArray"):
            width = int(element.get("NumberOfComponents") or 1)
            if width in (1, 3) and NUMBERS.fullmatch(element.get("type", "")):
                values = file.numbers(element)
                if len(values) % width == 0:
                    found[element.get("Name", "")] = values.reshape(-1, 3) if width == 3 else values
        return found

    sections = {"Cells": None} | {name.title(): number for name, number in POLYDATA_TYPES.items()}
    lists = [cell_list(name, number) for name, number in sections.items() if int(piece.get(f"NumberOf{name}", 0))]
    points = file.numbers(piece.findall("./Points/DataArray")[0]).reshape(-1, 3)
    return vtk_mesh(points, lists, attributes("PointData"), attributes("CellData"))


class _File:
    """The XML tree, and the decoding of its arrays."""

    def __init__(self, path: Path) -> None:
        self.path, self.unpacked_bytes = path, 0
        self.content = text = path.read_bytes()
        # Raw appended data is not XML, so it is cut off before parsing.
        appended = re.search(rb"<AppendedData([^>]*)>\s*_", text)
        if appended:
            text = text[: appended.start()] + b"</VTKFile>"
        self.appended_at = appended.end() if appended else 0
        self.appended_raw = appended is not None and b"raw" in appended[1]
        self.root = ElementTree.fromstring(text)
        self.big_endian = self.root.get("byte_order") == "BigEndian"
        self.word = self._dtype(self.root.get("header_type", "UInt32"))

    def numbers(self, element: Element, type_name: str | None = None) -> Array:
        dtype = self._dtype(type_name or element.attrib["type"])
        text = (element.text or "") + "".join(child.tail or "" for child in element)
        if element.get("format", "ascii") == "ascii":
            return np.fromstring(text.strip(), dtype.newbyteorder("="), sep=" ")
        if element.get("format") == "appended":
            data = self._unpacked(self.content, self.appended_at + int(element.attrib["offset"]), self.appended_raw)
        else:
            data = self._unpacked("".join(text.split()).encode(), 0, raw=False)
        return np.frombuffer(data, dtype).astype(dtype.newbyteorder("="))

    def _dtype(self, name: str) -> np.dtype:
        return np.dtype(name.lower()).newbyteorder(">" if self.big_endian else "<")

    def _unpacked(self, source: bytes, start: int, raw: bool) -> bytes:
        """An array is a header and then data. The header gives its size or, if compressed, its blocks' sizes."""

        def stored(size: int) -> int:
            return size if raw else 4 * -(-size // 3)

        def take(at: int, size: int) -> bytes:
            part = source[at : at + stored(size)]
            part = part if raw else base64.b64decode(part)
            if len(part) < size:
                raise ValueError("it is cut short")
            return part[:size]

        word = self.word.itemsize
        first = int(np.frombuffer(take(start, word), self.word)[0])
        compressor = self.root.get("compressor")
        if not compressor:
            # Writers differ on whether the header is encoded by itself, which leaves it padded.
            if raw or source[start : start + stored(word)].endswith(b"="):
                return take(start + stored(word), first)
            return take(start, word + first)[word:]
        header_bytes = (3 + first) * word
        _, block_bytes, last_bytes, *packed_sizes = np.frombuffer(take(start, header_bytes), self.word).tolist()
        sizes = [block_bytes] * (first - 1) + [last_bytes or block_bytes]
        self.unpacked_bytes += sum(sizes)
        require_unpacked(self.path, self.unpacked_bytes)
        packed = take(start + stored(header_bytes), sum(packed_sizes))
        ends = np.cumsum(packed_sizes).tolist()
        blocks = zip(ends, packed_sizes, sizes)
        return b"".join(_inflated(compressor, packed[end - length : end], size) for end, length, size in blocks if size)


def _inflated(compressor: str, block: bytes, size: int) -> bytes:
    """No more than `size` bytes, whatever the block holds."""
    if compressor == "vtkLZ4DataCompressor":
        import lz4.block

        return lz4.block.decompress(block, uncompressed_size=size)
    if compressor == "vtkLZMADataCompressor":
        return lzma.LZMADecompressor().decompress(block, size)
    return zlib.decompressobj().decompress(block, size)

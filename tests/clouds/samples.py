"""Small scans written without hbim's writers, for the tests and the fuzzer."""

import struct

import laspy
import lzf
import numpy as np
from pye57 import libe57

PLY_TYPES = {"f4": "float", "f8": "double", "u1": "uchar", "u2": "ushort", "i4": "int", "i2": "short"}


def table(**columns):
    return np.rec.fromarrays(list(columns.values()), names=list(columns))


def text_rows(rows, delimiter=" "):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows.tolist())


def ply(rows, encoding="binary_little_endian", faces=()):
    lines = ["ply", f"format {encoding} 1.0", "comment made by a test", f"element vertex {len(rows)}"]
    lines += [f"property {PLY_TYPES[rows.dtype[name].str[1:]]} {name}" for name in rows.dtype.names]
    lines += [f"element face {len(faces)}", "property list uchar int vertex_indices", "end_header\n"]
    if encoding == "ascii":
        body = (text_rows(rows) + "".join(" ".join(map(str, (len(face), *face))) + "\n" for face in faces)).encode()
    else:
        order = ">" if "big" in encoding else "<"
        body = rows.astype(rows.dtype.newbyteorder(order)).tobytes()
        body += b"".join(struct.pack(f"{order}B{len(face)}i", len(face), *face) for face in faces)
    return "\n".join(lines).encode() + body


def pcd(rows, encoding="binary", viewpoint="0 0 0"):
    names = rows.dtype.names
    header = (
        f"# .PCD v0.7\nVERSION 0.7\nFIELDS {' '.join(names)}\n"
        f"SIZE {' '.join(str(rows.dtype[name].itemsize) for name in names)}\n"
        f"TYPE {' '.join(rows.dtype[name].kind.upper() for name in names)}\nCOUNT {' '.join('1' * len(names))}\n"
        f"WIDTH {len(rows)}\nHEIGHT 1\nVIEWPOINT {viewpoint} 1 0 0 0\nPOINTS {len(rows)}\nDATA {encoding}\n"
    ).encode()
    if encoding == "binary_compressed":
        plain = b"".join(rows[name].tobytes() for name in names)
        packed = lzf.compress(plain, 2 * len(plain) + 16)
        return header + struct.pack("<II", len(packed), len(plain)) + packed
    return header + (text_rows(rows).encode() if encoding == "ascii" else rows.tobytes())


def ptx(rows, rotation=((1, 0, 0), (0, 1, 0), (0, 0, 1)), position=(0, 0, 0)):
    """One station. The rows of a PTX matrix are where the scanner's axes point."""
    axes = np.transpose(rotation).tolist()
    head = [[1], [len(rows)], position, *axes, *([*axis, 0] for axis in axes), [*position, 1]]
    return ("".join(" ".join(map(str, line)) + "\n" for line in head) + text_rows(rows)).encode()


def las(path, xyz, point_format=7, version="1.4", crs=None, scale=0.001, **fields):
    header = laspy.LasHeader(version=version, point_format=point_format)
    header.scales, header.offsets = np.broadcast_to(scale, 3).astype(float), np.rint(np.median(xyz, axis=0))
    standard = list(header.point_format.dimension_names)
    header.add_extra_dims([laspy.ExtraBytesParams(n, v.dtype) for n, v in fields.items() if n not in standard])
    if crs:
        import pyproj

        header.add_crs(pyproj.CRS(crs))
    data = laspy.LasData(header)
    data.x, data.y, data.z = xyz.T
    for name, values in fields.items():
        data[name] = values
    data.write(path)
    return path


def e57(path, *scans):
    """Each scan is (columns by their E57 names, pose). A pose may have "rotation" (w, x, y, z) and "translation"."""
    image = libe57.ImageFile(str(path), "w")
    image.extensionsAdd("", libe57.E57_V1_0_URI)
    image.extensionsAdd("nor", "http://www.libe57.org/E57_NOR_surface_normals.txt")
    image.root().set("data3D", stations := libe57.VectorNode(image, True))
    for columns, pose in scans:
        node, prototype = libe57.StructureNode(image), libe57.StructureNode(image)
        for part, values in pose.items():
            for name, value in zip("wxyz"[-len(values) :], values):
                if not node.isDefined("pose"):
                    node.set("pose", libe57.StructureNode(image))
                if not node["pose"].isDefined(part):
                    node["pose"].set(part, libe57.StructureNode(image))
                node["pose"][part].set(name, libe57.FloatNode(image, float(value)))
        arrays = {name: values.astype("d" if values.dtype.kind == "f" else "q") for name, values in columns.items()}
        buffers = libe57.VectorSourceDestBuffer()
        for name, values in arrays.items():
            is_real = values.dtype.kind == "f"
            prototype.set(name, libe57.FloatNode(image) if is_real else libe57.IntegerNode(image, 0, 0, 65535))
            buffers.append(libe57.SourceDestBuffer(image, name, values, len(values), True, True, 8))
        node.set("points", points := libe57.CompressedVectorNode(image, prototype, libe57.VectorNode(image, True)))
        stations.append(node)
        writer = points.writer(buffers)
        writer.write(len(values))
        writer.close()
    image.close()
    return path


def cartesian(xyz):
    return dict(zip(("cartesianX", "cartesianY", "cartesianZ"), xyz.T))


def turn(degrees):
    """The rotation about z."""
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])


def room(spacing_m=0.02, size_m=(6, 4, 3), seed=0, openings=True):
    """A room from inside, with an open doorway and a window: points, colours and ids of the heritage taxonomy."""
    rng = np.random.default_rng(seed)
    points, labels = [], []
    for axis in range(3):
        across = [other for other in range(3) if other != axis]
        grid = np.meshgrid(*(np.arange(spacing_m / 2, size_m[other], spacing_m) for other in across))
        for side in (0, 1):
            face = np.full((grid[0].size, 3), float(side * size_m[axis]))
            face[:, across] = np.reshape(grid, (2, -1)).T + rng.uniform(-0.4, 0.4, (len(face), 2)) * spacing_m
            x, z = face[:, 0], face[:, 2]
            label = np.full(len(face), 1 if axis < 2 else 2 + side)
            if axis == 1 and openings:
                is_hole = (abs(x - 1.5) < 0.45) & (z < 2.1) if side == 0 else (abs(x - 4) < 0.6) & (abs(z - 1.5) < 0.6)
                face, label = face[~is_hole], label[~is_hole]
            points.append(face + rng.normal(0, 0.002, face.shape))
            labels.append(label)
    label = np.concatenate(labels).astype(np.uint8)
    paint = np.array([(0, 0, 0), (205, 195, 175), (120, 90, 60), (235, 235, 230)])[label]
    colour = (paint + rng.integers(-12, 13, (len(label), 1))).astype(np.uint8)
    return np.concatenate(points).round(4), colour, label

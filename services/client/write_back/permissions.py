"""Whether a file may be replaced, and the metadata that its replacement must have."""

import errno
import os
import stat
import sys

from timbrel.common.core.errors import Reason, TimbrelError

WRITE_BITS = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
# The kernel derives these from a file's content and inode.
DERIVED_ATTRIBUTES = {"security.ima", "security.evm"}


def validate_replaceable(path: str, status: os.stat_result) -> None:
    """`path` has no symbolic links. A read-only mode is respected even by root."""
    if status.st_nlink > 1:
        message = f"It has {status.st_nlink} hard links, which a new version would not share."
        raise TimbrelError(Reason.FILE_HARD_LINKED, message)
    if not (status.st_mode & WRITE_BITS and os.access(path, os.W_OK)):
        raise TimbrelError(Reason.FILE_NOT_WRITABLE, "It is read-only.")
    directory = os.path.dirname(path)
    if not (os.stat(directory).st_mode & WRITE_BITS and os.access(directory, os.W_OK)):
        raise TimbrelError(Reason.FILE_NOT_WRITABLE, "Its directory is read-only.")


def copy_permissions(source: int, target: int) -> None:
    """Copy the owner, extended attributes, ACL and mode between two descriptors, or raise.

    Only what differs is set, since file systems such as FAT refuse any change.
    """
    old, new = os.fstat(source), os.fstat(target)
    try:
        if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
            os.fchown(target, old.st_uid, old.st_gid)
        _copy_extended_attributes(source, target)
        if os.fstat(target).st_mode != old.st_mode:
            os.fchmod(target, stat.S_IMODE(old.st_mode))
    except PermissionError as error:
        message = "This user cannot give a new version its owner, group and extended attributes."
        raise TimbrelError(Reason.FILE_NOT_WRITABLE, message) from error


if sys.platform == "darwin":
    import ctypes

    COPYFILE_ACL, COPYFILE_XATTR = 1, 4

    def _copy_extended_attributes(source: int, target: int) -> None:
        copy_file = ctypes.CDLL(None, use_errno=True).fcopyfile
        if copy_file(source, target, None, COPYFILE_ACL | COPYFILE_XATTR):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

else:

    def _copy_extended_attributes(source: int, target: int) -> None:
        old, new = _read_extended_attributes(source), _read_extended_attributes(target)
        for name in new.keys() - old.keys():  # Such as the directory's default ACL.
            os.removexattr(target, name)
        for name, value in old.items() - new.items():
            os.setxattr(target, name, value)

    def _read_extended_attributes(descriptor: int) -> dict[str, bytes]:
        try:
            names = set(os.listxattr(descriptor)) - DERIVED_ATTRIBUTES
        except OSError as error:
            if error.errno != errno.ENOTSUP:
                raise
            names = set()
        return {name: os.getxattr(descriptor, name) for name in names}

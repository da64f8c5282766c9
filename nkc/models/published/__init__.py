"""NKC as Sasaki and Hyvärinen published it, and its trainers."""

from nkc.models.published.model import NKC

__all__ = ["NKC"]

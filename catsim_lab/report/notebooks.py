"""The figure that plots return. Importing this loads matplotlib."""

from io import BytesIO

from matplotlib.figure import Figure


class NotebookFigure(Figure):
    """A notebook shows it, whether or not pyplot is in use."""

    def _repr_png_(self) -> bytes:
        self.savefig(data := BytesIO(), format="png")
        return data.getvalue()

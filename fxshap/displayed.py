"""How results show themselves in a notebook."""


class Displayed:
    def _repr_html_(self) -> str:
        from fxshap.report.html import fragment

        return fragment(self)

"""The page, put together by Jinja."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from hedgerow.schemas.run import RunRecord
from hedgerow.schemas.spelling import spell_figure


def render_page(record: RunRecord) -> str:
    templates = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    return templates.get_template("page.html.j2").render(run=record, spell_figure=spell_figure)

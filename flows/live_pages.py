"""What monitoring shows in the Prefect UI."""

from hedgerow.flows.pages import ALERTED, Ending, Page
from hedgerow.report.markdown import as_text, markdown_table
from hedgerow.schemas.monitoring import Monitored
from hedgerow.summaries import period_table
from hedgerow.text import counted

_SHOWN = 100
_NARROW = ("Period", "Live score", "Promised", "Estimated", "Alerts")


def ending_of_monitoring(found: Monitored) -> Ending:
    if found.alerts:
        return Ending("FAILED", ALERTED, f"{counted(len(found.alerts), 'alert')}. {found.alerts[0]}")
    return Ending("COMPLETED", "Completed", f"No alert in {counted(len(found.periods), 'period')}.")


def live_pages(found: Monitored, link: str | None) -> list[Page]:
    header, rows = period_table(found.periods[::-1][:_SHOWN])
    # A wider table runs under the UI's side panel.
    shown = [at for at, name in enumerate(header) if name in _NARROW]
    periods = markdown_table([header[at] for at in shown], [[row[at] for at in shown] for row in rows])
    kept = as_text(found.report)
    page = f"[Open the monitoring page]({link}), which is kept at {kept}" if link else f"Report: {kept}"
    alerts = "\n\n".join(map(as_text, found.alerts[:_SHOWN])) or "There is no alert."
    return [
        Page(
            "live-score", "The live score by period", "\n\n".join([page, periods, *map(as_text, found.notes)])
        ),
        Page("live-alerts", counted(len(found.alerts), "alert"), alerts),
    ]

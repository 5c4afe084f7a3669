import html
import re


def read_report_text(report, section=""):
    """Read the visible text of `report`, or of its section with the anchor `section`."""
    page = report.read_text().partition("</main>")[0].partition("<main>")[2]
    page = page.partition(f'<section id="{section}">')[2].partition("</section>")[0] if section else page
    return " ".join(html.unescape(re.sub(r"(?s)<script.*?</script>|<.*?>", "", page)).split())

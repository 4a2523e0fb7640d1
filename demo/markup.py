"""The pieces of HTML that fill a screen's slots. All text is escaped here."""

from html import escape


def status(text: str, busy: bool = False, share: float | None = None) -> str:
    """While `busy`, with a progress bar, which is filled to `share` if that is known."""
    value = "" if share is None else f' value="{share:.3f}"'
    return f'<p role="status">{escape(text)}</p>' + f"<progress{value}></progress>" * busy


def alert(text: str) -> str:
    return f'<p role="alert">{escape(text[:1].upper() + text[1:])}</p>'


def note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>'


def figure(caption: str, address: str, below: str = "") -> str:
    """A picture that fills its column. The browser writes the zoom that results."""
    return (
        f'<figure><figcaption>{escape(caption)}<span class="zoom"></span></figcaption>'
        f'<img src="{address}" alt="{escape(caption)}">{below}</figure>'
    )


def diagram(caption: str, content: str) -> str:
    return f"<figure><figcaption>{escape(caption)}</figcaption>{content}</figure>"


def legend(meaning: str, limits: tuple[float, float], colours: list[str]) -> str:
    return (
        f'<div class="legend" style="--ramp: linear-gradient(90deg, {", ".join(colours)})">'
        f"<span>{limits[0]:.3g}</span><span>{escape(meaning)}</span><span>{limits[1]:.3g}</span></div>"
    )


def absent(caption: str, reason: str) -> str:
    """The place of a figure that these inputs do not have."""
    return diagram(caption, f'<div class="absent">{escape(reason)}</div>')


def download(text: str, address: str | None = None) -> str:
    """A button, which is disabled if there is no file yet."""
    target = f'href="{address}" download' if address else 'aria-disabled="true"'
    return f'<a class="button" {target}>{escape(text)}</a>'


def snippet(code: str, name: str = "", address: str = "") -> str:
    """The Python behind a result, with a link to the file that it reads, if it reads one."""
    link = f' It reads <a href="{address}" download>{escape(name)}</a>.' if address else ""
    return (
        f'<div class="snippet"><p>The same in Python.{link} <button data-copy>Copy</button></p>'
        f"<pre><code>{escape(code)}</code></pre></div>"
    )

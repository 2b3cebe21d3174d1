"""A browser tab on the page, and all that goes wrong in it."""

_DRAWN = "html:not(:has([aria-busy]))"


class Tab:
    def __init__(self, context, link):
        self.url = link.partition("#")[0]
        self.faults = []
        self.page = context.new_page()
        self.page.set_default_timeout(30_000)
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("console", self._logged)
        self.page.on("request", lambda request: request.url.startswith(self.url) or self.faults.append(request.url))
        self.page.goto(link)
        self.drawn()

    def _logged(self, message):
        """A breach of the content security policy is logged too. A refused operation is for the page to show."""
        is_refusal = "responded with a status of 4" in message.text and message.location["url"].startswith(
            (f"{self.url}v1/", f"{self.url}session")
        )
        if message.type in ("error", "warning") and not is_refusal:
            self.faults.append(message.text)

    def drawn(self):
        """The text of the page, once nothing is loading."""
        self.page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        self.page.wait_for_selector(_DRAWN)
        return self.page.inner_text("body")

    def go(self, address):
        self.page.evaluate("(to) => { location.hash = to; dispatchEvent(new CustomEvent('redraw')); }", f"#/{address}")
        return self.drawn()

    def line(self, text):
        """Opens a line of what is known, and returns it."""
        line = self.page.locator(".line", has_text=text).first
        line.locator("summary").click()
        self.drawn()
        return line

    def click(self, name, within=None, role="button"):
        place = self.page.locator("li", has_text=within).first if within else self.page
        place.get_by_role(role, name=name, exact=True).last.click()
        return self.drawn()

    def texts(self, selector):
        return self.page.locator(selector).all_inner_texts()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        return self.drawn()

    def focused(self):
        return self.page.evaluate("document.activeElement.id || document.activeElement.innerText")

    def tab_to(self, text):
        for _ in range(60):
            self.page.keyboard.press("Tab")
            if self.focused().startswith(text):
                assert self.page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
                return
        raise AssertionError(f"Tab never reaches {text!r}")

    def overflow(self):
        return self.page.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth")

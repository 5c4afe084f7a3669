"""Headless Chromium and Firefox, through Selenium, for the report's tests and its benchmark."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.remote.webdriver import WebDriver
from selenium.webdriver.remote.webelement import WebElement
from selenium.webdriver.support.wait import WebDriverWait

TIMEOUT_SECONDS = 60
LAPTOP_WIDTH, PHONE_WIDTH, HEIGHT = 1366, 390, 768
# Per browser: the names of its executable, and of its driver's.
PROGRAMS = {
    "chromium": (("chromium", "chromium-browser", "google-chrome"), ("chromedriver",)),
    "firefox": (("firefox-esr", "firefox"), ("geckodriver",)),
}
GECKODRIVER_DIRECTORY = Path(__file__).resolve().parents[1] / ".cache/geckodriver/bin"  # Installed by make test-slow.
FIND_VISIBLE = """const [selector, text] = arguments;
    const isMatch = (element) => element.textContent.includes(text) && element.checkVisibility();
    return [...document.querySelectorAll(selector)].filter(isMatch);"""


class _GeckodriverService(webdriver.FirefoxService):
    def send_remote_shutdown_command(self) -> None:
        """Send nothing: geckodriver rejects the request, and Selenium leaves its response open."""


def find_programs(name: str) -> list[str]:
    """Return the paths of the browser `name` and of its driver, or no path if either is missing."""
    search_path = os.pathsep.join([os.environ["PATH"], str(GECKODRIVER_DIRECTORY)])
    paths = [
        [path for program in names if (path := shutil.which(program, path=search_path))] for names in PROGRAMS[name]
    ]
    return [candidates[0] for candidates in paths] if all(paths) else []


def start_driver(name: str, download_directory: Path) -> WebDriver:
    """Start the browser `name` with WebDriver BiDi, which sets a viewport narrower than the smallest window."""
    executable, driver_path = find_programs(name)
    if name == "firefox":
        firefox = webdriver.FirefoxOptions()
        firefox.binary_location, firefox.enable_bidi = executable, True
        firefox.add_argument("--headless")
        firefox.set_preference("browser.download.folderList", 2)
        firefox.set_preference("browser.download.dir", str(download_directory))
        firefox.set_preference("browser.download.alwaysOpenPanel", False)
        return webdriver.Firefox(firefox, _GeckodriverService(driver_path))
    chromium = webdriver.ChromeOptions()
    chromium.binary_location, chromium.enable_bidi = executable, True
    for argument in ("--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage"):  # For a container.
        chromium.add_argument(argument)
    chromium.add_experimental_option("prefs", {"download.default_directory": str(download_directory)})
    return webdriver.Chrome(chromium, webdriver.ChromeService(driver_path))


class Page:
    """A browser's tab. A `selector` matches only visible elements, and `text` must occur in their text."""

    def __init__(self, driver: WebDriver, download_directory: Path) -> None:
        self.driver, self.download_directory, self.errors = driver, download_directory, list[str]()
        self.run_script = driver.execute_script
        driver.script.add_javascript_error_handler(lambda entry: self.errors.append(entry.text))

    def set_width(self, width: int) -> None:
        viewport = {"width": width, "height": HEIGHT}
        self.driver.browsing_context.set_viewport(context=self.driver.current_window_handle, viewport=viewport)

    def wait_until(self, get_value: Callable[[], Any]) -> Any:
        """Return the first true result of `get_value`."""
        return WebDriverWait(self.driver, TIMEOUT_SECONDS, poll_frequency=0.05).until(lambda _: get_value())

    def find_all(self, selector: str, text: str = "") -> list[WebElement]:
        return self.run_script(FIND_VISIBLE, selector, text)

    def find(self, selector: str, text: str = "") -> WebElement:
        return self.wait_until(lambda: self.find_all(selector, text))[0]

    def read_text(self, selector: str) -> str:
        return str(self.find(selector).get_property("textContent"))

    def read_texts(self, selector: str) -> list[str]:
        return self.run_script("return arguments[0].map((element) => element.textContent)", self.find_all(selector))

    def click(self, selector: str, text: str = "") -> None:
        """Click with the pointer, after scrolling the element clear of the navigation bar."""
        element = self.find(selector, text)
        self.run_script("arguments[0].scrollIntoView({ block: 'center' })", element)
        if element.tag_name == "g":  # Firefox refuses to click an SVG group, which has no area but its children's.
            webdriver.ActionChains(self.driver, duration=0).click(element).perform()
        else:
            element.click()

    def select(self, selector: str, value: str) -> None:
        options = self.find(selector).find_elements(By.TAG_NAME, "option")
        next(option for option in options if option.get_property("value") == value).click()

    def replace_text(self, selector: str, text: str) -> None:
        """Type `text` key by key into an input, in place of its content."""
        element = self.find(selector)
        element.send_keys(Keys.CONTROL, "a")  # Firefox releases the modifier only at the end of a call.
        element.send_keys(Keys.BACKSPACE, text)

    def press(self, key: str) -> None:
        webdriver.ActionChains(self.driver, duration=0).send_keys(key).perform()

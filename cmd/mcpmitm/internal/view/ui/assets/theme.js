// Light or dark: the system's choice, until the user makes one.

import { $ } from "./dom.js";

const root = document.documentElement;

// The choice is in a cookie because, unlike the browser's storage, cookies are shared by all ports of a host.
const cookie = "mcpmitm-theme";
const year = 365 * 24 * 60 * 60;

export function toggleTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  document.cookie = `${cookie}=${root.dataset.theme}; max-age=${year}; samesite=strict`;
}

const chosen = ["light", "dark"].find((theme) => document.cookie.split("; ").includes(`${cookie}=${theme}`));
if (chosen) root.dataset.theme = chosen;
$("theme").addEventListener("click", toggleTheme);

// The light and the dark theme. The page follows the system until the user chooses.

import { byId } from "./dom.js";

export class ThemeSwitch {
  systemIsDark = matchMedia("(prefers-color-scheme: dark)");
  /** @type {"dark" | "light" | undefined} */
  chosen;

  constructor() {
    this.systemIsDark.onchange = () => this.choose(this.chosen);
    byId("theme").onclick = () => this.choose(document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  }

  /** @param {"dark" | "light" | undefined} theme */
  choose(theme) {
    this.chosen = theme;
    const shown = theme ?? (this.systemIsDark.matches ? "dark" : "light");
    document.documentElement.dataset.theme = shown;
    byId("theme").ariaPressed = String(shown === "dark");
  }

  /** @param {URLSearchParams} fields */
  save(fields) {
    if (this.chosen) fields.set("theme", this.chosen);
  }

  /** @param {URLSearchParams} fields */
  restore(fields) {
    const theme = fields.get("theme");
    this.choose(theme === "dark" || theme === "light" ? theme : undefined);
  }
}

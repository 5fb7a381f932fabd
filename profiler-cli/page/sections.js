// The section that the user is looking at, and the links that lead to each.

export class Sections {
  /** @type {HTMLElement[]} */
  all = [...document.querySelectorAll("section")].filter(({ hidden }) => !hidden);
  /** @type {{ id: string, scrollY: number } | undefined} Where a link has led. The last sections cannot reach the top. */
  reached;

  constructor() {
    for (const link of document.querySelectorAll("a")) {
      const id = new URLSearchParams(link.hash.slice(1)).get("at");
      link.hidden = !this.find(id);
      // Following the link would drop the rest of the view from the address.
      link.onclick = (event) => {
        event.preventDefault();
        this.goTo(id);
      };
    }
  }

  /** @param {string | null} id */
  find(id) {
    return this.all.find((section) => section.id === id);
  }

  /** @param {string | null} id */
  goTo(id) {
    const section = this.find(id);
    if (!section) return;
    section.scrollIntoView();
    section.tabIndex = -1;
    section.focus({ preventScroll: true });
    this.reached = { id: section.id, scrollY };
  }

  /** @returns {string | undefined} The id of the section in the middle of the window. None at the top of the page. */
  current() {
    if (this.reached?.scrollY === scrollY) return this.reached.id;
    if (scrollY === 0) return undefined;
    const isAtEnd = scrollY + innerHeight >= document.documentElement.scrollHeight - 2;
    const middle = isAtEnd ? innerHeight : innerHeight / 2;
    const tops = this.all.map((section) => section.getBoundingClientRect().top);
    // Of two sections side by side, the left one counts.
    return this.all[tops.indexOf(Math.max(...tops.filter((top) => top <= middle)))]?.id;
  }

  /** @param {URLSearchParams} fields */
  save(fields) {
    const id = this.current();
    if (id) fields.set("at", id);
  }

  /** @param {URLSearchParams} fields */
  restore(fields) {
    this.reached = undefined;
    if (fields.get("at") !== this.current()) this.goTo(fields.get("at"));
  }
}

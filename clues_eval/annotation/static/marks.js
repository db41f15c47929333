// What an annotator has marked on one item. It knows nothing of the page.
// A unit is a word, a punctuation mark or a choice, and a range is [first, last] of their indices.

export const contains = (range, index) => range[0] <= index && index <= range[1];
const overlap = (one, other) => one[0] <= other[1] && other[0] <= one[1];
const INSIDE_A_WORD = /^[-‐–'’.,:&]$/; // as in "Desai-Holt" and "1,000"
const PUNCTUATION = /^\p{P}$/u;

export class Marks {
  ranges = [];
  cursor = null; // the keyboard's unit, or null until a key is used
  anchor = null; // where the keyboard's range starts
  underlined = null; // the range under the keyboard or a drag, until it is added or dropped

  /** Each unit is {text, gap, segment}: `gap` is the space before it, and no range crosses segments. */
  constructor(units, several) {
    Object.assign(this, { units, several });
  }

  textOf([first, last]) {
    return this.units.slice(first, last + 1).map((unit, index) => (index ? unit.gap : "") + unit.text).join("");
  }

  /** The ranges that would be submitted now: those that were added, and the underlined one. */
  get answer() {
    return this.underlined && !this.#around(this.underlined) ? this.#with(this.underlined) : this.ranges;
  }

  /** The range from one unit towards another, as far as the first one's segment reaches. */
  between(from, to) {
    while (this.units[to].segment !== this.units[from].segment) to += Math.sign(from - to);
    return [Math.min(from, to), Math.max(from, to)];
  }

  /** Adds a range in place of those that it overlaps. */
  add(range) {
    [this.ranges, this.underlined] = [this.#with(range), null];
  }

  remove(range) {
    [this.ranges, this.underlined] = [this.ranges.filter((other) => !range || !overlap(other, range)), null];
  }

  /** Adds a range, or removes the one that holds it. */
  toggle(range) {
    if (this.#around(range)) this.remove(range);
    else this.add(range);
  }

  /** Unmarks a marked unit. Marks any other, and joins it to the ranges beside it unless it is to stay `apart`. */
  tap(index, apart) {
    const around = this.#around([index, index]);
    if (around) {
      this.remove(around);
      this.ranges.push(...[[around[0], index - 1], [index + 1, around[1]]].filter(([first, last]) => first <= last));
      return;
    }
    const joined = this.ranges.filter(([first, last]) => !apart && (this.#joins(last, index) || this.#joins(index, first)));
    this.add([Math.min(index, ...joined.flat()), Math.max(index, ...joined.flat())]);
  }

  /** Stretches the latest range to reach a unit. */
  extendTo(index) {
    const [first, last] = this.ranges.at(-1) ?? [index, index];
    this.add(index < first ? this.between(last, index) : this.between(first, index));
  }

  moveCursor(by, extend) {
    this.cursor = this.cursor === null ? 0 : Math.max(0, Math.min(this.units.length - 1, this.cursor + by));
    if (!extend || this.anchor === null) this.anchor = this.cursor;
    this.underlined = this.between(this.anchor, this.cursor);
  }

  toggleAtCursor() {
    if (this.cursor !== null) this.toggle(this.between(this.anchor, this.cursor));
  }

  /** Marks a stored answer. Only its texts were stored, so each goes to the first free place where it stands. */
  restore(spans) {
    for (const span of [...spans].sort((one, other) => other.length - one.length)) {
      const places = this.units.flatMap((unit, first) => {
        let last = first;
        if (!span.startsWith(unit.text)) return [];
        while (last + 1 < this.units.length && this.textOf([first, last]).length < span.length) last++;
        return this.textOf(this.between(first, last)) === span ? [[first, last]] : [];
      });
      const free = places.find((place) => !this.ranges.some((other) => overlap(other, place)));
      if (free) this.add(free);
    }
  }

  #around(range) {
    return this.ranges.find((other) => contains(other, range[0]) && contains(other, range[1]));
  }

  #with(range) {
    return [...this.ranges.filter((other) => !overlap(other, range)), range];
  }

  // A finger cannot hit a hyphen, so it need not be tapped. A comma and a space may well divide two answers.
  #joins(left, right) {
    if (right <= left || this.units[left].segment !== this.units[right].segment) return false;
    const skipped = this.units.slice(left + 1, right);
    if (!this.several) return skipped.every((unit) => PUNCTUATION.test(unit.text));
    return !skipped.length || INSIDE_A_WORD.test(skipped.map((unit) => unit.gap + unit.text).join("") + this.units[right].gap);
  }
}

/** How the call that is being served sees one service's data. */
export interface Viewpoint {
  now(): number;
  /** True for direct calls, which see everything and whose changes are seen at once. */
  direct(): boolean;
  /** How far in the past this call reads. */
  staleMs(): number;
  /** How long a new record stays unknown, to reads and to writes that cite it. */
  newMs(): number;
  changed(): void;
}

const HISTORY_MS = 15 * 60_000;

/** The records of one kind, with enough history to answer as an eventually consistent API does. */
export class Table<T extends { id: string }> {
  #rows = new Map<string, T>();
  #history: { time: number; id: string; before: T | undefined }[] = [];
  #born = new Map<string, number>();
  #view: Viewpoint;

  constructor(view: Viewpoint) {
    this.#view = view;
  }

  get size() {
    return this.#rows.size;
  }

  get(id: string | undefined) {
    return this.#rows.get(id!);
  }

  all() {
    return [...this.#rows.values()];
  }

  find(matches: (row: T) => unknown) {
    for (const row of this.#rows.values()) if (matches(row)) return row;
    return undefined;
  }

  put(row: T) {
    if (!this.#rows.has(row.id) && !this.#view.direct()) this.#born.set(row.id, this.#view.now());
    this.#remember(row.id);
    this.#rows.set(row.id, row);
    return row;
  }

  update(id: string, changes: Partial<T>) {
    const row = this.#rows.get(id);
    if (!row) throw new Error(`${id} does not exist`);
    return this.put({ ...row, ...changes });
  }

  delete(id: string) {
    this.#remember(id);
    this.#rows.delete(id);
  }

  /** The record, if a write can cite it yet. */
  usable(id: string | undefined) {
    return this.#tooNew(id!) ? undefined : this.#rows.get(id!);
  }

  /** The records as this read sees them. */
  seen(): ReadonlyMap<string, T> {
    if (this.#view.direct()) return this.#rows;
    const now = this.#view.now();
    const asOf = now - this.#view.staleMs();
    const horizon = Math.min(asOf, now - this.#view.newMs());
    let rows = this.#rows;
    for (let index = this.#history.length - 1; index >= 0; index--) {
      const { time, id, before } = this.#history[index]!;
      if (time <= horizon) break;
      if (rows === this.#rows) rows = new Map(rows);
      if (!before && (time > asOf || this.#tooNew(id))) rows.delete(id);
      else if (before && time > asOf) rows.set(id, before);
    }
    return rows;
  }

  #tooNew(id: string) {
    return !this.#view.direct() && this.#view.now() < (this.#born.get(id) ?? -Infinity) + this.#view.newMs();
  }

  #remember(id: string) {
    this.#view.changed();
    if (this.#view.direct()) return;
    const time = this.#view.now();
    while (this.#history[0] && this.#history[0].time < time - HISTORY_MS) this.#history.shift();
    this.#history.push({ time, id, before: this.#rows.get(id) });
  }
}

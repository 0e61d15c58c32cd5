import { styleText } from 'node:util';
import { printable } from '../../shared/core/text.ts';

export type Style = 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'cyan';
export type Cell = string | { text: string; style?: Style };
type Column = string | { title: string; align: 'right' };

export const right = (title: string): Column => ({ title, align: 'right' });

/** Where the text is going. A stream fits. */
export interface Screen {
  isTTY?: boolean;
  columns?: number;
}

const GAP = '  ';
const SHORTEST_LINE = 20;

/** With less room than this, the last column moves to lines of its own. */
const NARROWEST = 40;
const INDENT = ' '.repeat(4);

/** In a pipe nothing wraps, for grep. */
export function widthOf(screen: Screen): number {
  return (screen.isTTY && screen.columns) || Infinity;
}

/** Colours text on a terminal, unless NO_COLOR is set. */
export function paint(style: Style | undefined, text: string, screen: Screen = process.stdout): string {
  const colours = screen.isTTY && !process.env.NO_COLOR && process.env.TERM !== 'dumb';
  return style && colours && text ? styleText(style, text, { validateStream: false }) : text;
}

/** Breaks at spaces only, so that an id or an ARN can be copied. */
export function wrap(text: string, width: number): string[] {
  const lines: string[] = [];
  for (const word of text.split(' ')) {
    const line = lines.at(-1);
    if (line !== undefined && line.length + word.length < width) lines[lines.length - 1] = `${line} ${word}`;
    else lines.push(word);
  }
  return lines;
}

interface Layout {
  indent?: number;
  /** What stands before the first line, in place of the indent. */
  lead?: string;
  style?: Style;
}

/** A sentence or two, wrapped on a terminal. */
export function paragraph(text: string, screen: Screen = process.stdout, layout: Layout = {}): string {
  const margin = ' '.repeat(layout.indent ?? 0);
  const lines = wrap(printable(text), Math.max(widthOf(screen) - margin.length, SHORTEST_LINE));
  return (layout.lead ?? margin) + lines.map((line) => paint(layout.style, line, screen)).join(`\n${margin}`);
}

/**
 * Aligned columns, without a final newline. Cells are made printable. On a terminal the last column wraps;
 * in a pipe each row is one line, for grep. There is no heading if every title is empty.
 */
export function table(columns: Column[], rows: Cell[][], screen: Screen = process.stdout): string {
  const titles = columns.map((column) => (typeof column === 'string' ? column : column.title));
  const heading: Cell[][] = titles.some(Boolean) ? [titles.map((text) => ({ text, style: 'bold' }))] : [];
  const cells = [...heading, ...rows].map((row) =>
    columns.map((_, index) => {
      const cell = row[index] ?? '';
      return typeof cell === 'string' ? { text: printable(cell) } : { ...cell, text: printable(cell.text) };
    }),
  );
  const widths = columns.map((_, index) => Math.max(0, ...cells.map((row) => row[index]?.text.length ?? 0)));
  const offset = widths.slice(0, -1).reduce((sum, width) => sum + width + GAP.length, 0);
  const width = widthOf(screen);
  const below = width - offset < Math.min(NARROWEST, widths.at(-1) ?? 0);
  const room = width - (below ? INDENT.length : offset);

  const render = (row: { text: string; style?: Style }[]): string[] => {
    const start = row.slice(0, -1).map(({ text, style }, index) => {
      const [shown, padding] = [paint(style, text, screen), ' '.repeat((widths[index] ?? 0) - text.length)];
      return (typeof columns[index] === 'string' ? shown + padding : padding + shown) + GAP;
    });
    const { text = '', style } = row.at(-1) ?? {};
    const aligned = typeof columns.at(-1) === 'string' ? text : text.padStart(widths.at(-1) ?? 0);
    const lines = wrap(aligned, room).map((line) => paint(style, line, screen));
    return below
      ? [start.join(''), ...lines.filter(Boolean).map((line) => INDENT + line)]
      : lines.map((line, index) => (index === 0 ? start.join('') : ' '.repeat(offset)) + line);
  };
  // Alone on a line, the last title would read as a row's.
  return cells
    .flatMap((row, index) => (below && index < heading.length ? render(row).slice(0, 1) : render(row)))
    .map((line) => line.trimEnd())
    .join('\n');
}

export interface Figure {
  name: string;
  value: number;
  unit?: string;
  /** The target, where there is one. */
  atMost?: number;
  /** Printed beside the figure. */
  note?: string;
  /** Printed below it with `--verbose`. */
  detail?: string;
}

export const misses = ({ value, atMost = Infinity }: Figure) => !(value <= atMost);

export const sum = (numbers: number[]) => numbers.reduce((total, each) => total + each, 0);

/** By nearest rank, so the result is always one of the samples. */
export function percentile(samples: number[], percent: number): number {
  if (samples.length === 0) throw new Error('There are no samples');
  return samples.toSorted((a, b) => a - b)[Math.ceil((percent / 100) * samples.length) - 1]!;
}

/** As `12 DescribeTags, 3 CreateListener`, the most frequent first. */
export function byAction(calls: { action: string }[]): string {
  const counts = new Map<string, number>();
  for (const { action } of calls) counts.set(action, (counts.get(action) ?? 0) + 1);
  return [...counts]
    .toSorted((a, b) => b[1] - a[1])
    .map(([action, count]) => `${count} ${action}`)
    .join(', ');
}

function quantity(value: number, unit = ''): string {
  return `${value.toLocaleString('en-US', { maximumFractionDigits: value < 10 ? 2 : 1 })} ${unit}`.trim();
}

export function formatFigures(figures: Figure[], { verbose = false } = {}): string {
  const rows = figures.map((figure) => {
    const { name, value, unit, atMost, note = '' } = figure;
    const target = atMost === undefined ? '' : `at most ${quantity(atMost, unit)}`;
    return [name, quantity(value, unit), target, misses(figure) ? 'MISSED' : target && 'met', note];
  });
  const width = (column: number) => Math.max(...rows.map((row) => row[column]!.length));
  return rows
    .flatMap((row, index) => {
      const cells = row.map((cell, column) => cell[column === 1 ? 'padStart' : 'padEnd'](width(column)));
      const { detail } = figures[index]!;
      return [`  ${cells.join('  ')}`.trimEnd(), ...(verbose && detail ? [`      ${detail}`] : [])];
    })
    .join('\n');
}

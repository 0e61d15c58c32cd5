import type { Maker } from '../shared/model/estate.ts';
import type { Entry, Report, ReportedResource, Total, Verdict } from '../shared/sweep/report.ts';
import { printable } from './log.ts';
import { counted } from './output.ts';
import { table, wrap, type Cell, type Screen, type Style } from './table.ts';

/** The report of `berth sweep` and `berth teardown`, for people. */

const MAKERS: Record<Maker, string> = {
  berth: 'berth',
  'load-balancer-controller': 'lb-controller',
  'cloud-provider': 'cloud-provider',
  'auto-mode': 'auto-mode',
};

const STYLES: Record<Verdict, Style | undefined> = {
  removed: 'green',
  orphaned: 'red',
  unknown: 'yellow',
  kept: 'cyan',
  'in-use': undefined,
};

const UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['m', 60_000],
] as const;

function span(ms: number): string {
  const [unit, size] = UNITS.find(([, each]) => ms >= 2 * each) ?? ['s', 1000];
  return `${Math.max(0, Math.floor(ms / size))}${unit}`;
}

/** A sentence or two, wrapped on a terminal. */
export function paragraph(text: string, screen: Screen = process.stdout): string {
  return wrap(printable(text), (screen.isTTY && screen.columns) || Infinity).join('\n');
}

export function describeTotal({ loadBalancers, resources, monthlyCost }: Total): string {
  if (loadBalancers === 0)
    return `${counted(resources, 'resource')}, which ${resources === 1 ? 'costs' : 'cost'} nothing`;
  const others =
    resources > loadBalancers ? ` and ${counted(resources - loadBalancers, 'other resource')}` : '';
  return `${counted(loadBalancers, 'load balancer')}${others}, about $${monthlyCost.toFixed(2)} a month`;
}

/** A group goes by its id, which is what AWS's tools take, and the rules in one group share a line. */
function lines(resources: ReportedResource[]): (ReportedResource & { label: string })[] {
  return resources.flatMap((resource) => {
    const { type, id, name } = resource;
    if (type === 'security-group') return { ...resource, label: `sg ${id}` };
    if (type !== 'rule') return { ...resource, label: `${type === 'target-group' ? 'tg' : type} ${name}` };
    const rules = resources.filter((each) => each.type === type && each.id === id);
    return rules[0] === resource ? { ...resource, label: `${counted(rules.length, 'rule')} in ${id}` } : [];
  });
}

function explanation({ action, evidence, due }: Entry, now: number): string {
  if (due) return `${evidence}; marked, and due in ${span(Date.parse(due) - now)}`;
  return action === 'retain' ? `${evidence}, so it is retained` : evidence;
}

export interface TableOptions {
  now: number;
  /** Whether to list every part of what is in use, and not only the load balancers. */
  all?: boolean;
  /** Other words for the verdicts. */
  words?: Partial<Record<Verdict, string>>;
}

/** Empty if there is nothing to list. */
export function findingsTable(entries: Entry[], { now, all, words }: TableOptions, screen?: Screen): string {
  const rows = entries.flatMap((entry) => {
    const { verdict, service, maker } = entry;
    const shown = lines(entry.resources).filter(({ createdAt }) => all || verdict !== 'in-use' || createdAt);
    return shown.map(({ label, createdAt, monthlyCost }, index): Cell[] => [
      ...(index === 0
        ? [{ text: words?.[verdict] ?? verdict, style: STYLES[verdict] }, service ?? '-', MAKERS[maker]]
        : ['', '', '']),
      label,
      createdAt ? span(now - Date.parse(createdAt)) : '',
      monthlyCost > 0 ? monthlyCost.toFixed(2) : '',
      index === 0 ? { text: explanation(entry, now), style: 'dim' } : '',
    ]);
  });
  const right = (title: string): { title: string; align: 'right' } => ({ title, align: 'right' });
  const columns = ['VERDICT', 'SERVICE', 'MAKER', 'RESOURCE', right('AGE'), right('$/MONTH'), 'EVIDENCE'];
  return rows.length > 0 ? table(columns, rows, screen) : '';
}

export function blockersText(blockers: Report['blockers'], screen?: Screen): string {
  if (blockers.length === 0) return '';
  const rows = blockers.map(({ resource, reason }): Cell[] => [{ text: resource, style: 'red' }, reason]);
  return table(['STILL THERE', 'WHY'], rows, screen);
}

export interface SweepFlags {
  delete?: boolean;
  includeForeign?: boolean;
  all?: boolean;
}

function nextSteps({ findings }: Report, flags: SweepFlags, now: number): string[] {
  const orphans = findings.filter(({ verdict, maker }) => verdict === 'orphaned' && maker !== 'auto-mode');
  const foreign = orphans.some(({ maker }) => maker !== 'berth');
  if (orphans.length === 0) return [];
  if (!flags.delete) {
    const twice = orphans.some(
      ({ action, maker }) => action === 'mark' || (maker !== 'berth' && !flags.includeForeign),
    );
    return [
      `Nothing was changed. To remove them, add --delete${foreign && !flags.includeForeign ? ' --include-foreign' : ''}.`,
      ...(twice ? ['One run marks them, and one after the grace period deletes; --grace 0s does both.'] : []),
    ];
  }
  const dues = orphans.flatMap(({ due }) => (due ? Date.parse(due) : []));
  return [
    ...(dues.length > 0
      ? [
          `Run this again in ${span(Math.max(...dues) - now + 1000)} to delete what is marked, or now with --grace 0s.`,
        ]
      : []),
    ...(foreign && !flags.includeForeign
      ? ["Other controllers' orphans go only with --include-foreign."]
      : []),
  ];
}

export function sweepText(report: Report, flags: SweepFlags, now: number, screen?: Screen): string {
  const { findings, totals, cluster, vpcId, blockers } = report;
  const unknown = findings.some(({ verdict }) => verdict === 'unknown');
  const none =
    findings.length === 0
      ? `Nothing in ${vpcId} was made for a Service of ${cluster}.`
      : `No orphans${totals.removed.resources > 0 ? ' are left' : ''}${unknown ? ', as far as berth can tell' : ''}.`;
  const summary = [
    ...(totals.removed.resources > 0 ? [`Removed: ${describeTotal(totals.removed)}.`] : []),
    totals.orphaned.resources > 0 ? `Orphaned: ${describeTotal(totals.orphaned)}.` : none,
    ...nextSteps(report, flags, now),
  ];
  return [
    findingsTable(findings, { now, all: flags.all }, screen),
    blockersText(blockers, screen),
    summary.map((line) => paragraph(line, screen)).join('\n'),
  ]
    .filter(Boolean)
    .join('\n\n');
}

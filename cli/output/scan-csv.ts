import { stringify } from 'csv-stringify/sync';
import { printable } from '../../shared/core/text.ts';
import type { ScanFinding, ScanReport } from '../../shared/commands/scan/report.ts';

// prettier-ignore
const COLUMNS = [
  'account', 'region', 'vpcId', 'cluster', 'verdict', 'kind', 'name', 'maker', 'type', 'loadBalancer', 'createdAt',
  'monthlyCost', 'traffic', 'active', 'elasticIps', 'resources', 'evidence', 'command',
] as const;

type Row = Partial<Record<(typeof COLUMNS)[number], string | number | null>>;

/** What a spreadsheet would run as a formula, even after a semicolon if that is its separator. */
const FORMULA = /(^|;)(?=[\s"]*[=+@＝＋＠－-])/g;
/** What it would turn into a number, a date or a truth value. */
const VALUE =
  /^\s*([\d.,:/%$()\s-]+(e[+-]?\d+)?|true|false|(\d+[ /-])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ /-]?\d+)\s*$/i;

function asText(text: string, { column }: { column?: string | number }): string {
  // A command's quoting already keeps formulas out, and one more apostrophe would end a quoted argument.
  if (column === 'command') return printable(text);
  // An account id survives as a number, unless it starts with a zero.
  const isValue = column === 'account' ? text.startsWith('0') : VALUE.test(text);
  const safe = printable(text).replaceAll(FORMULA, "$1'");
  return isValue && !safe.startsWith("'") ? `'${safe}` : safe;
}

function rowOf({ resources, traffic, elasticIps, ...finding }: ScanFinding): Row {
  const balancers = resources.filter(({ createdAt }) => createdAt);
  return {
    ...finding,
    type: balancers.map(({ type }) => type).join(' '),
    loadBalancer: balancers.map(({ name }) => name).join(' '),
    createdAt: balancers[0]?.createdAt,
    traffic: traffic?.count,
    active: traffic && (traffic.active ? 'yes' : 'no'),
    elasticIps: elasticIps.join(' '),
    resources: resources.map(({ type, id, name }) => (type === 'rule' ? `rule (${name})` : id)).join(' '),
  };
}

/** A row for each finding, and one for each failure, so that the file alone never makes an account look clean. */
export function scanCsv({ findings, unread }: ScanReport): string {
  const failures = unread.map(({ account, region, profile, reason }): Row => ({
    account,
    region,
    verdict: 'unread',
    evidence: profile ? `profile ${profile}: ${reason}` : reason,
  }));
  return stringify([...findings.map(rowOf), ...failures], {
    header: true,
    columns: [...COLUMNS],
    record_delimiter: 'windows',
    cast: { string: asText },
  });
}

// The report of `berth scan`, for people.
import { compact, countBy, groupBy, identity, uniq, upperFirst } from 'es-toolkit';
import { TRAFFIC_DAYS } from '../../shared/aws/metrics.ts';
import type { Command } from '../../shared/commands/scan/removal.ts';
import {
  leakedBy,
  leaksIn,
  type Scan,
  type ScanFinding,
  type ScannedCluster,
  scanReport,
} from '../../shared/commands/scan/report.ts';
import { counted, printable } from '../../shared/core/text.ts';
import { isLeak } from '../../shared/orphans/findings.ts';
import { ADDRESS_DOLLARS } from '../../shared/orphans/prices.ts';
import { type Total, totalOf } from '../../shared/orphans/report.ts';
import { INDENT, labelled, span, STYLES } from './sweep.ts';
import { type Cell, paint, paragraph, right, type Screen, type Style, table, widthOf } from './table.ts';

interface ScanTextOptions {
  now: number;
  /** Whether to list what is in use or kept, and each finding of a cluster that could not be asked. */
  all?: boolean;
}

/** Longer lines are hard to read, and get broken where the report is pasted. */
const WIDEST = 100;

const dollars = new Intl.NumberFormat('en-US', { style: 'currency', currency: 'USD' });
const rounded = new Intl.NumberFormat('en-US', { notation: 'compact', maximumFractionDigits: 1 });

const MEASURES = ['AGE', `${TRAFFIC_DAYS}D TRAFFIC`, '$/MONTH'];
const COLUMNS = ['VERDICT', 'MADE FOR', 'RESOURCE', ...MEASURES.map(right)];

function describeLeaks({ loadBalancers, resources, monthlyCost }: Total): string {
  if (loadBalancers > 0) {
    return `${counted(loadBalancers, 'leaked load balancer')}, ${dollars.format(monthlyCost)} a month`;
  }
  return resources > 0 ? `${counted(resources, 'leaked resource')}, at no cost` : 'no leak found';
}

function describeTraffic({ traffic, resources }: ScanFinding): string {
  if (!traffic) return resources.some(({ createdAt }) => createdAt) ? '?' : '';
  return traffic.count > 0 ? rounded.format(traffic.count) : traffic.active ? 'open' : 'none';
}

const balancersOf = ({ resources }: ScanFinding): ScanFinding['resources'] =>
  resources.filter(({ createdAt }) => createdAt);

/** The finding's load balancers, or else all its resources. */
function labelsOf(finding: ScanFinding): string[] {
  const balancers = balancersOf(finding);
  return labelled(balancers.length > 0 ? balancers : finding.resources).map(({ label }) => label);
}

function findingLines(findings: ScanFinding[], note: string, now: number, screen: Screen): string[] {
  if (findings.length === 0) return [];
  const rowsWith = (names: boolean): Cell[][] =>
    findings.map((finding) => {
      const { verdict, kind, name, resources } = finding;

      const createdAt = resources[0]?.createdAt;
      return [
        { text: verdict, style: STYLES[verdict] },
        kind ? `${kind} ${name}` : createdAt ? '-' : 'shared',
        (names ? labelsOf(finding)[0] : resources[0]?.type) ?? '',
        createdAt ? span(now - Date.parse(createdAt)) : '',
        describeTraffic(finding),
        finding.monthlyCost > 0 ? finding.monthlyCost.toFixed(2) : '',
      ];
    });
  // Where the names do not fit, they stand under their rows.
  const names = INDENT.length + table(COLUMNS, rowsWith(true), {}).indexOf('\n') <= widthOf(screen);
  const [heading, ...rows] = table(COLUMNS, rowsWith(names), { isTTY: screen.isTTY }).split('\n');
  const body = findings.flatMap((finding, index) => {
    const { verdict, evidence, elasticIps } = finding;
    const labels = labelsOf(finding).slice(Number(names)).join(', ');
    const remarks = compact([
      labels && (names ? `with ${labels}` : labels),
      evidence !== note && evidence,
      isLeak(verdict) && elasticIps.length > 0 && `its Elastic IPs stay: ${elasticIps.join(', ')}`,
    ]);
    return [
      INDENT + rows[index],
      ...(remarks.length > 0 ? [paragraph(remarks.join('; '), screen, { indent: 4, style: 'dim' })] : []),
    ];
  });
  return [INDENT + heading, ...body];
}

/** Broken with backslashes, so that it can be copied whole. */
function commandLines([program = '', ...flags]: Command, screen: Screen): string[] {
  const room = Math.min(widthOf(screen), WIDEST) - ' \\'.length;
  const broken = [INDENT.repeat(2) + program];
  for (const flag of flags.map(printable)) {
    const joined = `${broken.at(-1)} ${flag}`;
    if (joined.length <= room) broken[broken.length - 1] = joined;
    else broken.push(INDENT.repeat(3) + flag);
  }
  return broken.map((line, index) => paint('cyan', index < broken.length - 1 ? `${line} \\` : line, screen));
}

function clusterLines(cluster: ScannedCluster, { now, all }: ScanTextOptions, screen: Screen): string[] {
  const { name, vpcId, state, note, findings, commands } = cluster;
  const isListed = ({ verdict, evidence }: ScanFinding): boolean =>
    !!all || isLeak(verdict) || (verdict === 'unknown' && evidence !== note);
  const unlisted = findings
    .filter((each) => !isListed(each))
    .flatMap((finding) => balancersOf(finding).map(() => finding.verdict));
  const counts = Object.entries(countBy(unlisted, identity)).map(
    ([verdict, count]) => `${counted(count, 'load balancer')} ${verdict.replace('-', ' ')}`,
  );
  const omitted = counts.length > 0 ? ` Not listed: ${counts.join(', ')}.` : '';
  const leaked = leakedBy([cluster]);
  const headline = state === 'silent' && leaked.resources === 0 ? 'cannot tell' : describeLeaks(leaked);
  return [
    paragraph(`Cluster ${name} in ${vpcId}: ${headline}`, screen, { style: 'bold' }),
    paragraph(`${upperFirst(note)}.${omitted}`, screen, { indent: 2 }),
    ...findingLines(findings.filter(isListed), note, now, screen),
    ...(commands.length > 0
      ? [`${INDENT}To remove:`, ...commands.flatMap((each) => commandLines(each, screen))]
      : []),
  ];
}

function regionBlocks(clusters: ScannedCluster[], options: ScanTextOptions, screen: Screen): string[][] {
  const byRegion = groupBy(
    clusters,
    ({ account, profile, region }) => `Account ${account}${profile ? ` (${profile})` : ''}, ${region}`,
  );
  return Object.entries(byRegion).flatMap(([title, inRegion]) => {
    const heading = printable(`${title}: ${describeLeaks(leakedBy(inRegion))}`);
    return [
      [paragraph(heading, screen, { style: 'bold' }), '='.repeat(Math.min(heading.length, widthOf(screen)))],
      ...inRegion.map((each) => clusterLines(each, options, screen)),
    ];
  });
}

function unreadLines({ unread }: Scan, screen: Screen): string[] {
  if (unread.length === 0) return [];
  const items = unread.map(({ account, region, profile, reason }) => {
    const place = compact([account && `account ${account}`, profile && `profile ${profile}`, region]);
    return paragraph(`${place.join(', ') || 'your credentials'}: ${reason}`, screen, { indent: 2 });
  });
  return [paragraph('Could not be read, and may hold more leaks:', screen, { style: 'red' }), ...items];
}

function totalsLines(scan: Scan, screen: Screen): string[] {
  const { findings, totals } = scanReport(scan);
  const leaked = totalOf(leaksIn(findings));
  const addresses = leaksIn(findings).flatMap(({ elasticIps }) => elasticIps).length;
  const row = (title: string, { loadBalancers, resources, monthlyCost }: Total, style?: Style): Cell[] => {
    const costs = [monthlyCost, monthlyCost * 12].map((each) => dollars.format(each));
    return [title, `${loadBalancers}`, `${resources - loadBalancers}`, ...costs].map((text) => ({
      text,
      style,
    }));
  };
  const columns = ['', ...['LOAD BALANCERS', 'OTHER RESOURCES', 'A MONTH', 'A YEAR'].map(right)];
  const rows = [
    row('Orphaned', totals.orphaned),
    row('Probably orphaned', totals.probablyOrphaned),
    row('Total', leaked, 'bold'),
  ];
  const summary = table(columns, rows, { isTTY: screen.isTTY });
  const accounts = uniq(scan.read.map(({ account }) => account)).length;
  const regions = uniq(scan.read.map(({ region }) => region));
  const { unknown } = totals;
  const notes = compact([
    scan.read.length > 0 &&
      `Read ${regions.length === 1 ? regions[0] : counted(regions.length, 'region')} in ${counted(accounts, 'account')}. Nothing was changed.`,
    unknown.loadBalancers > 0 &&
      `berth cannot tell about ${counted(unknown.loadBalancers, 'load balancer')} (${dollars.format(unknown.monthlyCost)} a month).`,
    scan.clusters.some(({ state }) => state === 'silent') &&
      'To have a cluster asked, add it to your kubeconfig or name its --context.',
    addresses > 0 &&
      `${counted(addresses, 'Elastic IP')} would stay, at ${dollars.format(addresses * ADDRESS_DOLLARS)} a month of the total. berth never releases one.`,
    totals.probablyOrphaned.resources > 0 &&
      '"Probably" is not proof: check with the owners before you remove those.',
    leaked.loadBalancers > 0 && 'Costs are estimates at us-east-1 prices, without traffic.',
  ]);
  const none =
    scan.unread.length > 0
      ? 'The scan is incomplete.'
      : `No leaks${unknown.resources > 0 ? ', as far as berth can tell' : ''}.`;
  return [
    ...notes.map((each) => paragraph(each, screen)),
    ...(leaked.resources > 0 ? ['', summary] : [none]),
  ];
}

export function scanText(scan: Scan, options: ScanTextOptions, screen: Screen = process.stdout): string {
  const regions = regionBlocks(scan.clusters, options, screen);
  const blocks = [...regions, unreadLines(scan, screen), totalsLines(scan, screen)];
  return compact(blocks.map((block) => block.join('\n'))).join('\n\n');
}

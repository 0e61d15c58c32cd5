// `berth scan`: every account and region that was asked for. The scan only reads, and goes on after a failure.
import { sortBy, uniq } from 'es-toolkit';
import pMap from 'p-map';
import { listAccounts, whoAmI } from '../../aws/accounts.ts';
import { listRegions } from '../../aws/region.ts';
import { messageOf } from '../../core/failure.ts';
import { counted } from '../../core/text.ts';
import type { Login, Place, ScanContext } from './context.ts';
import { scanRegion } from './region.ts';
import { inOrder, leakedBy, type Scan } from './report.ts';

export interface ScanRequest {
  logins: { profile?: string; open: () => Promise<Login> }[];
  /** By default, each login's own. */
  regions?: string[] | 'all';
  /** The role to assume in each other account of the login's organization. */
  role?: string;
}

interface Account extends Omit<Place, 'region'> {
  login: Login;
  /** Set if nothing has shown yet that the login works. */
  untried?: true;
}

/** An account's regions all run at once, since each region has a rate limit of its own. */
const ACCOUNTS_AT_ONCE = 4;

export async function scan(context: ScanContext, { logins, regions, role }: ScanRequest): Promise<Scan> {
  const { ctx, log } = context;
  const result: Scan = { clusters: [], read: [], unread: [] };
  const noteUnread = (place: Partial<Place>, reason: string): void => {
    const { account = null, region = null, profile = null } = place;
    result.unread.push({ account, region, profile, reason });
  };
  const orUnread = <T>(place: Partial<Place>, work: Promise<T>, lead = ''): Promise<T | never[]> =>
    work.catch((error: unknown) => {
      noteUnread(place, lead + messageOf(error));
      return [];
    });

  const accountsOf = async ({ profile, open }: ScanRequest['logins'][number]): Promise<Account[]> => {
    const login = await open();
    const { sts, organizations } = login.clients(login.region);
    const { account, partition } = await whoAmI(ctx, sts);
    const lead = "The organization's other accounts could not be listed: ";
    const members = role ? await orUnread({ account, profile }, listAccounts(ctx, organizations), lead) : [];
    // The login's own account usually lacks the role, and does not need it.
    const others = members.filter((id) => id !== account);
    return [
      { account, profile, login },
      ...others.map((id) => ({
        account: id,
        login: login.assume(`arn:${partition}:iam::${id}:role/${role}`),
        untried: true as const,
      })),
    ];
  };

  const regionsOf = async ({ login, untried }: Account): Promise<string[]> => {
    const clients = login.clients(login.region);
    if (untried) await whoAmI(ctx, clients.sts);
    return regions === 'all' ? listRegions({ ...ctx, ...clients }) : (regions ?? [login.region]);
  };

  const scanPlace = async (place: Place, login: Login): Promise<void> => {
    const { clusters, reasons } = await scanRegion(context, place, login.clients(place.region));
    result.clusters.push(...clusters);
    for (const reason of reasons) noteUnread(place, reason);
    if (reasons.length === 0) result.read.push(place);
    const leaks = counted(leakedBy(clusters).loadBalancers, 'leaked load balancer');
    log.info(
      `${place.account} ${place.region}: ${leaks} among those of ${counted(clusters.length, 'cluster')}`,
    );
  };

  // Two profiles may lead to one account.
  const taken = new Set<string>();
  const scanAccount = async (each: Account): Promise<void> => {
    const { account, profile, login } = each;
    const places = uniq(await orUnread({ account, profile }, regionsOf(each)))
      .filter((region) => !taken.has(`${account} ${region}`))
      .map((region) => ({ account, region, profile }));
    for (const { region } of places) taken.add(`${account} ${region}`);
    await pMap(places, (place) => orUnread(place, scanPlace(place, login)));
  };

  // One at a time, since a login may ask for a code.
  const accounts = await pMap(logins, (each) => orUnread({ profile: each.profile }, accountsOf(each)), {
    concurrency: 1,
  });
  await pMap(accounts.flat(), scanAccount, { concurrency: ACCOUNTS_AT_ONCE });
  return {
    ...result,
    clusters: inOrder(result.clusters),
    unread: sortBy(result.unread, [({ account, region }) => `${account} ${region}`]),
  };
}

// Which accounts and regions a scan covers.
import { ConfigurationError } from '../../../shared/core/failure.ts';
import { matching } from './pattern.ts';

export const REGION = /^[a-z]+(-[a-z]+)+-\d+$/;

export const parseRole = matching(
  /^[\w+=,.@-][\w+=,.@/-]*$/,
  "Give the role's name, such as ReadOnly, and not its ARN: it differs in each account.",
);

export function checkOrganization({ organization, role }: { organization?: boolean; role?: string }): void {
  if (organization && !role) {
    throw new ConfigurationError(
      '--organization needs --role, with the name of a role that you can assume in each account.',
    );
  }
  if (role && !organization) {
    throw new ConfigurationError('--role is for --organization. Pass that too, or use --profile.');
  }
}

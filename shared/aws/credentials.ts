import { type Failure, hasCode } from '../core/failure.ts';

/** EC2 says RequestExpired of an expired session, and of a wrong clock. */
const EXPIRED = ['ExpiredToken', 'RequestExpired', 'TokenRefreshRequired', 'TokenProviderError'];

const REFUSED = [
  'AuthFailure',
  'CredentialsProviderError',
  'IncompleteSignature',
  'InvalidClientTokenId',
  'InvalidSignature',
  'SignatureDoesNotMatch',
  'UnrecognizedClient',
];

/** What to say if a call failed because of the credentials themselves, which no other flag can mend. */
export function credentialsTrouble(failure: Failure): string | undefined {
  if (hasCode(failure, ...EXPIRED)) {
    return `Your AWS credentials have expired (${failure.message}). Log in again, or pass another --profile.`;
  }
  if (!hasCode(failure, ...REFUSED)) return undefined;
  // A region that the account has not enabled knows none of its credentials.
  return `AWS refuses your credentials (${failure.message}). Log in again or pass another --profile, and check --region.`;
}

/** Why a receiver's URL is refused. Each sentence says what to change, and none repeats the input. */
export const URL_PROBLEMS = {
  empty: 'Give the URL of your receiver, such as https://example.com/webhooks.',
  too_long: 'Shorten the URL to 2,048 characters or fewer, counted after percent-encoding.',
  surrounded: 'Give the URL alone: remove the quotes, brackets, link markup or NAME= around it.',
  doubled: 'The URL has https:// twice, so it may have been pasted twice. Keep one.',
  whitespace: 'Remove the space, tab or line break inside the URL, or write a space as %20.',
  invisible: 'Remove the control or invisible character from the URL; typing the URL afresh usually does it.',
  backslash: 'Replace the backslash in the URL with a forward slash, or write it as %5C.',
  missing_scheme: 'Start the URL with https://, which is missing.',
  not_https: 'Use https:// in the URL: events are sent only over TLS.',
  missing_host: 'Put a host name right after https://.',
  credentials: 'Remove the user name, password and @ from the URL; verify the signature instead.',
  fragment: 'Remove the # and what follows it from the URL, or write it as %23.',
  malformed: 'Check the host and port of the URL: they could not be read.',
  invalid_host:
    'Correct the host name: it takes letters, digits and hyphens, in parts of 1 to 63 characters.',
  port: 'Remove the port from the URL: events are sent only to port 443.',
  localhost: 'Use a public host name instead of localhost; a tunnel can give your own machine one.',
  forbidden_address: 'Use a public host: the IP address in the URL is private, reserved or blocked.',
  forbidden_name:
    'Point the host name at a public address: it resolves only to private, reserved or blocked ones.',
} as const;
export type UrlProblem = keyof typeof URL_PROBLEMS;

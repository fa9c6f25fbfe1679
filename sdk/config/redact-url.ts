/** Hides the password of a URL, whether it stands before the host or among the parameters. */
export function redactUrl(text: string): string {
  // Parameters go first, since a password among them may hold an @. So may the name of a user.
  return text
    .replace(/([?&]\w*password=)[^&]*/gi, '$1[hidden]')
    .replace(/((?:^|[;\s])\w*password=)[^;]*/gi, '$1[hidden]')
    .replace(/(\/\/[^/:\s]*:).*@/g, '$1[hidden]@')
}

/** Each has what precedes a password, and the password. Parameters go first, since one may hold an @. So may a user's name. */
const PASSWORDS = [
  /([?&]\w*(?:password|pwd)=)([^&]*)/gi,
  /((?:^|[;\s])\w*(?:password|pwd)=)([^;]*)/gi,
  /(\/\/[^/:\s]*:)(.*)(?=@)/g,
]

function replacePasswords(text: string, replace: (password: string) => string): string {
  return PASSWORDS.reduce(
    (rest, pattern) => rest.replace(pattern, (_, before: string, password: string) => before + replace(password)),
    text,
  )
}

/** Hides the password of a URL, whether it stands before the host or among the parameters. */
export function redactUrl(text: string): string {
  return replacePasswords(text, () => '[hidden]')
}

/** What {@link redactUrl} hides. */
export function passwordsIn(text: string): string[] {
  const passwords: string[] = []
  replacePasswords(text, (password) => {
    passwords.push(password)
    return ''
  })
  return passwords
}

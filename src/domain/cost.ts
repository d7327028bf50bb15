export const MAX_COST_DIGITS = 64;

const DECIMAL = /^(-?)(\d{1,128})(?:\.(\d{1,128}))?(?:e([+-]?\d{1,3}))?$/i;

/**
 * Writes a decimal without an exponent. Trailing zeros stay, because they show the currency's precision. Returns
 * undefined if the text is not a decimal, or if the result is too long.
 */
export function plainDecimal(text: string): string | undefined {
  const match = DECIMAL.exec(text);
  if (!match) return undefined;
  const [, sign = '', whole = '', fraction = '', exponent] = match;
  const plain = exponent ? sign + movePoint(whole + fraction, whole.length + Number(exponent)) : text;
  return plain.replace(/\D/g, '').length <= MAX_COST_DIGITS ? plain : undefined;
}

function movePoint(digits: string, point: number): string {
  if (point <= 0) return `0.${'0'.repeat(-point)}${digits}`;
  const whole = digits.slice(0, point).padEnd(point, '0').replace(/^0+\B/, '');
  return point < digits.length ? `${whole}.${digits.slice(point)}` : whole;
}

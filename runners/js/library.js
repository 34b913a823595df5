// What the standard library lacks in this engine, or does otherwise. Each part is either mended or throws.
(function (host) {
  const { collate } = host

  function define(object, name, value) {
    Object.defineProperty(object, name, { value, writable: true, configurable: true })
  }

  function lacking(what, advice) {
    return function () { throw new Error(`hmz's JavaScript has no ${what}; ${advice}`) }
  }

  // checkLocale lets English pass, and the options that are known.
  function checkLocale(what, locales, options = {}, known = []) {
    const locale = [locales].flat()[0]
    if (locale !== undefined && locale !== 'en' && locale !== 'en-US') lacking(`${what} for ${locale}`, "use 'en-US'")()
    for (const [name, value] of Object.entries(options)) {
      if (value !== undefined && !known.includes(name)) lacking(`${what} with the option ${name}`, 'leave it out')()
    }
  }

  function fromText() { throw new EvalError('a workflow cannot make code from a string') }
  for (const sample of [async function () {}, function* () {}]) define(Object.getPrototypeOf(sample), 'constructor', fromText)
  fromText.prototype = Function.prototype
  define(Function.prototype, 'constructor', fromText)
  define(globalThis, 'Function', fromText)
  define(globalThis, 'eval', fromText)
  delete globalThis.GoError

  define(globalThis, 'Intl', new Proxy({}, { get: lacking('Intl', 'use localeCompare() or toLocaleString()') }))
  define(globalThis, 'Temporal', new Proxy({}, { get: lacking('Temporal', 'use Date') }))
  for (const name of ['toLocaleString', 'toLocaleDateString', 'toLocaleTimeString']) {
    define(Date.prototype, name, lacking(`${name}() for a date`, 'use toISOString()'))
  }

  for (const change of ['LowerCase', 'UpperCase']) {
    define(String.prototype, 'toLocale' + change, function (locales) {
      checkLocale(`toLocale${change}()`, locales)
      return String(this)['to' + change]()
    })
  }

  define(String.prototype, 'localeCompare', function (other, locales, options) {
    checkLocale('localeCompare()', locales, options, ['numeric', 'sensitivity'])
    const { sensitivity = 'variant', numeric } = options ?? {}
    if (!['base', 'accent', 'variant'].includes(sensitivity)) lacking(`sensitivity ${sensitivity}`, 'use base, accent or variant')()
    return collate(String(this), String(other), sensitivity, Boolean(numeric))
  })

  // scaled returns the digits of |number| * 10^places. It rounds the shortest decimal form, with halves going up.
  function scaled(number, places) {
    if (typeof number === 'bigint') return (number < 0 ? -number : number) * 10n ** BigInt(places)
    const [mantissa, exponent] = Math.abs(number).toExponential().split('e')
    const digits = mantissa.replace('.', '')
    const shift = Number(exponent) - digits.length + 1 + places
    const unit = 10n ** BigInt(Math.abs(shift))
    return shift >= 0 ? BigInt(digits) * unit : (BigInt(digits) + unit / 2n) / unit
  }

  function toLocaleString(locales, options) {
    checkLocale('toLocaleString()', locales, options, ['minimumFractionDigits', 'maximumFractionDigits'])
    const { minimumFractionDigits: least = 0, maximumFractionDigits: most = Math.max(least, 3) } = options ?? {}
    if (!(least >= 0 && least <= most && most <= 100)) throw new RangeError('the fraction digits are out of range')
    const number = this.valueOf()
    const sign = number < 0 || Object.is(number, -0) ? '-' : ''
    if (number !== number) return 'NaN'
    if (number === Infinity || number === -Infinity) return sign + '∞'
    const digits = String(scaled(number, most)).padStart(most + 1, '0')
    const whole = digits.slice(0, digits.length - most).replace(/\B(?=(\d{3})+$)/g, ',')
    const fraction = digits.slice(digits.length - most).replace(/0+$/, '').padEnd(least, '0')
    return sign + whole + (fraction && '.' + fraction)
  }
  define(Number.prototype, 'toLocaleString', toLocaleString)
  define(BigInt.prototype, 'toLocaleString', toLocaleString)
  define(Array.prototype, 'toLocaleString', function (locales, options) {
    return Array.from(this, item => item?.toLocaleString(locales, options)).join()
  })

  define(Array, 'fromAsync', async function (items, map = item => item, self) {
    const values = []
    for await (const item of items[Symbol.asyncIterator] || items[Symbol.iterator] ? items : Array.from(items)) {
      values.push(await map.call(self, item, values.length))
    }
    return values
  })
})

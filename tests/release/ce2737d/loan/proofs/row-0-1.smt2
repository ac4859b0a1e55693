; mace-causal certificate, format 1
; Claim: no plan costs less than 0.14495. It holds if these formulas are unsatisfiable.
; Z3's verdict when they were written: confirmed.
; Method: mint. Cost: 0.1 l0 + l1.
; Row: salary = 70,000, savings = 14,000.5, debt = 7,000, tenure = 1, home = rent, degree = none, city = Gen%{e8}ve,
;   age = 30, home_own = 0, home_rent = 1, cushion = 10,500.5
; Model: salary + 5 * savings - debt + 1000 * tenure + 8000 * (home == "own") + 6000 * (degree >= "bachelor") +
;   2000 * (city == "Z%{fc}rich") >= 150000 and age >= 21
; Equation: savings = 0.2 * salary
; Equation: cushion = savings - 0.5 * debt
; Equation: tenure = 0.589182014269 * age - 13.2591670815
; Equation: debt = 0.1 * salary + 0
; 
; It assumes that:
; - the equations are true, and the roles, bounds and rules are all the restrictions;
; - the formulas below state them faithfully, with the row's numbers read as exact decimals;
; - and nothing else.
(set-logic QF_LIRA)
(declare-const |takes take a new job| Bool)
(declare-const |steps of salary| Int)
(assert (>= (to_real |steps of salary|) 0.0))
(assert (<= (to_real |steps of salary|) 30.0))
(declare-const |acts on salary| Bool)
(declare-const |new salary| Int)
(assert (>= (to_real |new salary|) 70000.0))
(assert (<= (to_real |new salary|) 100000.0))
(declare-const |picks home = own| Bool)
(declare-const |acts on home| Bool)
(declare-const |change of degree| Int)
(assert (>= (to_real |change of degree|) 0.0))
(assert (<= (to_real |change of degree|) 2.0))
(declare-const |acts on degree| Bool)
(declare-const |new degree is none| Bool)
(declare-const |new degree is bachelor| Bool)
(declare-const |new degree is master| Bool)
(declare-const |picks city = Bern| Bool)
(declare-const |acts on city| Bool)
(declare-const |steps of savings| Int)
(assert (>= (to_real |steps of savings|) (- 40.0)))
(assert (<= (to_real |steps of savings|) 91.0))
(declare-const |acts on savings| Bool)
(declare-const |a condition holds| Bool)
(declare-const |size of the change of savings| Real)
(assert (>= |size of the change of savings| 0.0))
(assert (<= |size of the change of savings| 45500.0))
(declare-const |the cost| Real)
; actions on salary
(assert (or |acts on salary| (<= 0.0 (to_real |steps of salary|))))
(assert (or |acts on salary| (<= 0.0 (* (- 1.0) (to_real |steps of salary|)))))
; the new value of salary
(assert (and (or (not |acts on salary|) (= 70000.0 (+ (to_real |new salary|) (* (- 1000.0) (to_real |steps of salary|))))) (or |acts on salary| (= 70000.0 (+ (to_real |new salary|) (ite |takes take a new job| (- 13000.0) 0.0))))))
; bounds and direction of salary
(assert (<= 70000.0 (to_real |new salary|)))
(assert (<= (- 200000.0) (* (- 1.0) (to_real |new salary|))))
; actions on home
(assert (= 0.0 (+ (ite |acts on home| 1.0 0.0) (ite |picks home = own| (- 1.0) 0.0))))
; bounds and direction of home
(assert (<= (- 1.0) (ite |picks home = own| (- 1.0) 0.0)))
(assert (<= 0.0 (ite |picks home = own| 1.0 0.0)))
; actions on degree
(assert (or |acts on degree| (<= 0.0 (to_real |change of degree|))))
(assert (or |acts on degree| (<= 0.0 (* (- 1.0) (to_real |change of degree|)))))
; bounds and direction of degree
(assert (<= 0.0 (to_real |change of degree|)))
(assert (<= (- 2.0) (* (- 1.0) (to_real |change of degree|))))
; the new value of degree
(assert (= 1.0 (+ (ite |new degree is none| 1.0 0.0) (ite |new degree is bachelor| 1.0 0.0) (ite |new degree is master| 1.0 0.0))))
(assert (= 0.0 (+ (ite |new degree is bachelor| 1.0 0.0) (ite |new degree is master| 2.0 0.0) (* (- 1.0) (to_real |change of degree|)))))
; actions on city
(assert (= 0.0 (+ (ite |acts on city| 1.0 0.0) (ite |picks city = Bern| (- 1.0) 0.0))))
; bounds and direction of city
(assert (<= 0.0 (ite |picks city = Bern| 1.0 0.0)))
(assert (<= (- 1.0) (ite |picks city = Bern| (- 1.0) 0.0)))
; bounds and direction of debt
(assert (<= 0.0 (to_real |new salary|)))
(assert (<= (- 500000.0) (* (- 1.0) (to_real |new salary|))))
; actions on savings
(assert (or |acts on savings| (<= 0.0 (to_real |steps of savings|))))
(assert (or |acts on savings| (<= 0.0 (* (- 1.0) (to_real |steps of savings|)))))
(assert (or (not |acts on savings|) (or (<= 2.0 (to_real |steps of savings|)) (<= 2.0 (* (- 1.0) (to_real |steps of savings|))))))
; bounds and direction of savings
(assert (<= (- 2.0) (+ (to_real |new salary|) (* 2500.0 (to_real |steps of savings|)))))
(assert (<= (- 299997.0) (+ (* (- 1.0) (to_real |new salary|)) (* (- 2500.0) (to_real |steps of savings|)))))
; bounds and direction of tenure
(assert (<= (- 1.0) (ite |takes take a new job| (- 1.0) 0.0)))
(assert (<= (- 29.0) (ite |takes take a new job| 1.0 0.0)))
; when take a new job may be acted on
(assert (not |takes take a new job|))
; rule new.salary <= 1.5 * old.salary
(assert (<= (- 105000.0) (* (- 1.0) (to_real |new salary|))))
; the model accepts
(assert (or (not |a condition holds|) (<= 1.0 (to_real |change of degree|))))
(assert (or (not (<= 1.0 (to_real |change of degree|))) |a condition holds|))
(assert (<= 1489975.0 (+ (* 19.0 (to_real |new salary|)) (* 25000.0 (to_real |steps of savings|)) (ite |takes take a new job| (- 10000.0) 0.0) (ite |picks home = own| 80000.0 0.0) (ite |a condition holds| 60000.0 0.0))))
; max_actions
(assert (<= (- 2.0) (+ (ite |acts on salary| (- 1.0) 0.0) (ite |acts on home| (- 1.0) 0.0) (ite |acts on degree| (- 1.0) 0.0) (ite |acts on city| (- 1.0) 0.0) (ite |acts on savings| (- 1.0) 0.0) (ite |takes take a new job| (- 1.0) 0.0))))
; joint actions
(assert (or (not |acts on salary|) (not |takes take a new job|)))
; cost
(assert (<= 0.0 (+ |size of the change of savings| (* (- 500.0) (to_real |steps of savings|)))))
(assert (<= 0.0 (+ |size of the change of savings| (* 500.0 (to_real |steps of savings|)))))
; the cost
(assert (= 0.0 (+ |the cost| (* (- (/ 1.0 200.0)) (to_real |steps of salary|)) (ite |picks home = own| (- 1.0) 0.0) (* (- (/ 1.0 2.0)) (to_real |change of degree|)) (ite |picks city = Bern| (- 1.0) 0.0) (* (- (/ 1.0 30000.0)) |size of the change of savings|) (ite |acts on salary| (- (/ 1.0 10.0)) 0.0) (ite |acts on home| (- (/ 1.0 10.0)) 0.0) (ite |acts on degree| (- (/ 3.0 20.0)) 0.0) (ite |acts on city| (- (/ 1.0 10.0)) 0.0) (ite |acts on savings| (- (/ 1.0 10.0)) 0.0) (ite |takes take a new job| (- (/ 3.0 25.0)) 0.0))))
; the claim, negated
(define-fun lower_bound () Real (/ 2899.0 20000.0))
(assert (< |the cost| lower_bound))
(check-sat)

CASE
  WHEN nullif(CAST(`stage` AS DOUBLE), 'NaN') <= 0 THEN '0_low'
  WHEN nullif(`side`, '') IN ('left') THEN '0_low'
  ELSE '1_high'
END

apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: shop
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-scheme: internet-facing
spec:
  type: LoadBalancer
  loadBalancerClass: berth/nlb
  selector:
    app: web
  ports:
    - name: http
      port: 80
      targetPort: 8080
